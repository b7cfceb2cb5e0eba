/*
 * instance.h - signalling the instances of containers, by what their keeper wrote
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* Returns whether it still runs. Signal 0 only asks. */
bool instance_signal(const char *id, int signo);

bool instances_any_runs(void);

/*
 * From a step, for instances that no record knows: send each its stop signal, and
 * return true while one runs within its grace. *kill_at_ms starts at 0. It is also
 * in <pod's run dir>/strays.json, {version, killAtMs}, for a successor.
 */
bool instances_have_time(int64_t *kill_at_ms, int64_t grace_ms);
