/*
 * record.h - a struct life as JSON, and back
 *
 * This is a stored format: add keys freely, and give a key a new meaning only
 * with a new RECORD_VERSION and a migration. States are saved by name.
 * Ephemeral containers have a list of their own, absent if there are none.
 */
#pragma once

#include "podworker/life.h"

#define RECORD_VERSION 1

json *record_save(const struct life *life);

/* Both fill in a life fresh from life_init(). This one fails, changing nothing, if the record does not fit.
 */
int record_load(struct life *life, json *record, struct err *e);

/*
 * Without a record, what the pod's status says is all that is known: a phase
 * and restart counts never go back, and what has finished does not run again.
 * Follow it with life_sandbox_lost().
 */
void record_recover(struct life *life, json *status);

/* The phase that a status names; Pending for any that is not ours. */
enum phase record_phase(json *status);
