/*
 * workers.h - one worker process per object
 *
 * Follows a query, keeps a worker alive for each UID that it yields, and hands
 * that worker the latest manifest. Knows nothing of any particular kind.
 */
#pragma once

#include "proto/ipc.h"

struct controller {
	const char *program; /* the worker */
	const char *plural;  /* names its directories, as in its struct op_def */
	const char *query;   /* see feed.h */
};

/* The controller is kept. */
void workers_start(const struct controller *controller);

/* For ipc_listen(). */
extern const struct ipc_handlers workers_ipc;

/* Stop every worker and start no more. True while some still run; on_stopped is called as each ends. */
bool workers_stop(loop_fn *on_stopped);
