/*
 * run.h - one passage of the machine from its initial state, which may outlast several workers
 *
 * It stands behind op_is_stale() and op_save(). As saved (home.h) it is
 * {state, deleting, revision, generation, reads}: the revision and generation
 * are those at which it began, and the revision is -1 once it is stale.
 */
#pragma once

#include "operator/machine.h"

/* The machine is kept. `saved` is the record's run, or NULL. */
void run_init(const struct machine *machine, json *saved);

/* The initial state is being entered, or the manifest has failed before that. */
void run_begin(void);

/* The index of the state that was saved, or -1; and whether a deletion had led there. */
int run_saved_state(bool *deleting);

/* Whether it began in this process. */
bool run_is_whole(void);

/* Whether the machine is in a state. A worker then saves whether it is stale, before it leaves. */
bool run_is_stepping(void);

int64_t run_generation(void);

/* Save where the machine stands, beside the operator's last record. */
int run_save(struct err *e);

/* The same for a machine that has completed, at that revision. */
int run_save_completed(int64_t revision, struct err *e);
