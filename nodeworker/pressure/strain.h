/*
 * strain.h - from readings and the settings' thresholds to conditions, and to when a pod must go; no I/O
 *
 * A threshold is met below its amount. It sets its condition at once, and that outlasts it by the
 * transition period. A soft one calls for an eviction only after its grace period. One that has called
 * for an eviction stays met until the minimum reclaim is back too.
 */
#pragma once

#include "nodeworker/pressure/signals.h"

enum pressure { PRESSURE_MEMORY, PRESSURE_DISK, PRESSURE_PIDS, PRESSURE_COUNT };

/* Zero it first. Times are on the caller's clock, and above 0. */
struct strain {
	int64_t met_since_ms[2][SIGNAL_COUNT]; /* hard and soft; 0 while it is not met */
	bool is_due[2][SIGNAL_COUNT];          /* it called for an eviction last time */
	int64_t felt_until_ms[PRESSURE_COUNT];
	bool is_felt[PRESSURE_COUNT];
};

struct shortage {
	enum signal signal; /* SIGNAL_COUNT if there is none */
	bool is_soft;
	int64_t threshold, available;
};

/* Returns the most urgent shortage. */
struct shortage strain_update(struct strain *s, const struct reading readings[SIGNAL_COUNT], int64_t now_ms);

enum pressure strain_kind(enum signal signal);
