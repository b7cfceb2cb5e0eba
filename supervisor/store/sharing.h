/*
 * sharing.h - serving each controller's shared table (table.h) to its workers
 *
 * The supervisor's side of proto/reads.h. A table is loaded when it is first used, from
 * <state dir>/controllers/<name>/shared.jsonl; that of a node's pods from <state dir>/shared.jsonl.
 */
#pragma once

#include "supervisor/workers.h"

/* These are as in store.h. The message is a SWAP, or a READ of the table. */
void sharing_on_message(struct worker *w, const struct msg *m);
void sharing_on_exit(const struct worker *w);
void sharing_forget(const struct worker *w);
