/*
 * pace.h - how long an attacher may keep its container waiting
 *
 * It has PACE_PATIENCE_MS. Waiting for it spends that, and what it takes earns it back, a second for
 * every PACE_BYTES_PER_S. So one that stalls or trickles runs out, and a faster one never does.
 * A zeroed struct has all its patience. The caller supplies the time.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define PACE_PATIENCE_MS 5000
#define PACE_BYTES_PER_S (256 * INT64_C(1024))

struct pace {
	int64_t debt;     /* in bytes */
	int64_t since_ms; /* when it was last found behind; 0 if it is not */
};

/* It has just taken so much, and is behind or not. Returns how long it may be waited for; 0: no longer. */
int64_t pace_note(struct pace *pace, int64_t now_ms, size_t taken, bool is_behind);
