/*
 * eviction.h - relieves the node of a shortage, one pod at a time
 *
 * For a disk, unused images go first. The next victim is chosen when the last has been cleared away,
 * or after 30 s beyond its grace period.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"
#include "nodeworker/pressure/strain.h"

/* `look_again` is called when a step has ended, and should lead to eviction_look(). */
void eviction_start(loop_fn *look_again);

/* Read the signals, and act on them. */
void eviction_look(void);

bool eviction_feels(enum pressure kind);
extern const char *const eviction_conditions[PRESSURE_COUNT];

/* A worker has gone. */
void eviction_on_departure(void);

/* A new {reason, message} if the pressure keeps this pod out; else NULL. */
json *eviction_refusal(json *pod);
