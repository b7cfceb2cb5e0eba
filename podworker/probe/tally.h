/*
 * tally.h - when a probe is due, and what its results add up to
 *
 * The caller supplies the time. Nothing here does I/O.
 */
#pragma once

#include "podworker/probe/outcome.h"

struct tally {
	int64_t period_ms, successes_needed, failures_needed;
	int64_t due_ms;        /* of the next try */
	int64_t beat_ms;       /* of the next one in the period's rhythm */
	int64_t early_wait_ms; /* 0 once the early tries are over */
	int64_t streak, errors;
	bool last_passed;
};

/*
 * Begin at now_ms, for an instance that started at started_ms. The first try comes a period after
 * the initial delay, the latest that kubelet's would. An eager probe is tried at once instead, and
 * a few times soon after: a server that needs a moment does not wait out a period.
 */
void tally_begin(struct tally *t, json *probe, bool eager, int64_t started_ms, int64_t now_ms);

enum tally_news {
	TALLY_QUIET,     /* a success, an early failure, or an error that is tried again */
	TALLY_DISCARDED, /* an error that counts as nothing */
	TALLY_FAILURE,
	TALLY_FAILED, /* a failure, at or beyond the threshold */
	TALLY_PASSED, /* a success, at or beyond the threshold */
};

/* Count the try that has just ended, and set due_ms. */
enum tally_news tally_add(struct tally *t, enum result result, int64_t now_ms);
