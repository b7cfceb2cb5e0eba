/*
 * store.h - what workers read and share, and who must hear of a change
 *
 * The way in for workers.c. The store is stock.h and readers.h; the shared table is table.h and sharing.h.
 */
#pragma once

#include "supervisor/workers.h"

/* Follow the kinds that this controller owns and watches. */
void store_start(struct controller *controller);

/* A message from the process of a worker. Those that are for others are ignored. */
void store_on_message(struct worker *w, const struct msg *m);

/* That process has ended. `whole` is as in its WORKER_DONE, and false without one. */
void store_on_exit(struct worker *w, bool whole);

/* The worker is about to be freed. */
void store_forget(struct worker *w);
