/*
 * direct.h - TCP and plain HTTP probes, from the worker's own loop
 *
 * Nearly all probes are of these kinds, and a process with libcurl for each try
 * would cost more than all the rest of an idle node.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"

/* The outcome is borrowed. It is NULL if the reply is one for the prober to judge. */
typedef void direct_fn(void *arg, json *outcome);

/* A zeroed struct is idle. */
struct direct {
	json *action;
	struct loop_io io;
	struct loop_timer timeout;
	int64_t due_ms;
	struct buf request, reply;
	direct_fn *on_done;
	void *arg;
};

/* False if the action is not of these kinds. Else on_done is called once, maybe from within this call. */
bool direct_start(struct direct *d, json *action, direct_fn *on_done, void *arg);

void direct_stop(struct direct *d);
