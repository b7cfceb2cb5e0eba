/*
 * store.h - the objects that a manager's workers read, and who must hear of a change
 */
#pragma once

#include "supervisor/workers.h"

/* Follow the kinds that this controller owns and watches. */
void store_start(struct controller *controller);

/* A message from the process of a manager's worker. Those that are for others are ignored. */
void store_on_message(struct worker *w, const struct msg *m);

/* That process has ended. `whole` is as in its WORKER_DONE, and false without one. */
void store_on_exit(struct worker *w, bool whole);

/* The worker is about to be freed. */
void store_forget(struct worker *w);
