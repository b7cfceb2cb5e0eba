/*
 * readers.h - what each object's workers have read from the store, and waking them when it changes
 *
 * The supervisor's side of proto/reads.h. A read outlives the process that made it, until
 * one that has made all the reads of a run ends. An object keeps twice READS_MAX at most.
 */
#pragma once

#include "supervisor/store/stock.h"
#include "supervisor/workers.h"

extern const struct stock_listener readers_listener;

/* These are as in store.h. The message is a READ of the store. */
void readers_on_message(struct worker *w, const struct msg *m);
void readers_on_exit(struct worker *w, bool whole);
void readers_forget(struct worker *w);
