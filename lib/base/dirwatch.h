/*
 * dirwatch.h - be called from the loop when a directory changes
 *
 * A process has one inotify instance for all its watches, and none while it has no watch. Callers own
 * the structs; a zeroed one is stopped. A call says only that it is time to look, and may be needless.
 */
#pragma once

#include <sys/inotify.h>
#include <sys/queue.h>

#include "base/loop.h"
#include "podvisor/err.h"

struct dirwatch {
	loop_fn *fn; /* NULL while stopped */
	void *arg;
	int wd;
	LIST_ENTRY(dirwatch) link;
};

/* For a stopped one. `events` are inotify's. fn must not start or stop any watch. */
int dirwatch_start(struct dirwatch *w, const char *path, uint32_t events, loop_fn *fn, void *arg,
		   struct err *e);
void dirwatch_stop(struct dirwatch *w);
