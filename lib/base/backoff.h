/*
 * backoff.h - how long to wait before trying again
 *
 * Keep one zeroed struct per thing retried, and zero it again on success.
 * Nothing here allocates, sleeps, logs or fails.
 */
#pragma once

#include <stdint.h>

/* A process that lived this long has its earlier deaths forgiven. */
#define BACKOFF_STEADY_MS 10000

struct backoff {
	unsigned failures;
};

/* Count a failure and return the wait: base_ms, doubling up to cap_ms. */
int64_t backoff_next(struct backoff *b, int64_t base_ms, int64_t cap_ms);

/* wait_ms plus a random part of it, up to `percent`, so that many nodes do not retry in step. */
int64_t backoff_jitter(int64_t wait_ms, unsigned percent);
