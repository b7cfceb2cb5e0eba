/*
 * stop.h - the supervisor's way out, which leaves pods running
 *
 * First, for the stop timeout at most, deletions go on and statuses land, while
 * no other pod has a worker. Then the remaining workers and the roles are ended
 * in turn, and loop_run() returns.
 */
#pragma once

#include <stdbool.h>

/* For SIGTERM. A second call cuts the first part short. */
void stop_begin(void *unused);

bool stop_has_begun(void);
