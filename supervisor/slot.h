/*
 * slot.h - a place in the tree where one child should be running
 *
 * A child that ends is started again: at once if it had lived a while, else
 * after a wait that doubles. Children die with the supervisor.
 */
#pragma once

#include "base/backoff.h"
#include "base/child.h"

struct slot {
	/* Set by the owner, and kept alive by it. */
	const char *program; /* "podvisor-watcher" */
	const char *option;  /* one more argument, or NULL */
	const char *subject; /* what it is about, or NULL */
	/* Called when the child has ended; may free the slot if it returns false. NULL: always restart. */
	bool (*should_restart)(void *arg);
	void *arg;

	struct child child;
	struct loop_timer timer;
	struct backoff backoff;
	int64_t started_ms;
	loop_fn *on_stopped;
};

/* Start the child now, unless it runs. Cuts a back-off short. */
void slot_start(struct slot *slot);

/* Send SIGTERM and restart no more. If a child runs, returns true, and calls on_stopped when it has ended. */
bool slot_stop(struct slot *slot, loop_fn *on_stopped);
