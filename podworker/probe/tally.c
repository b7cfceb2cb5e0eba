#include "podworker/probe/tally.h"

#include <sys/param.h>

#include "podvisor/clock.h"

#define ERROR_TRIES 3
#define EARLY_FIRST_WAIT_MS 200
#define EARLY_SPAN_MS 2000

static int64_t positive(json *probe, const char *field, int64_t fallback)
{
	int64_t value = json_int(probe, field, 0);
	return value > 0 ? MIN(value, INT32_MAX) : fallback;
}

void tally_begin(struct tally *t, json *probe, bool eager, int64_t started_ms, int64_t now_ms)
{
	int64_t base_ms = MAX(now_ms, started_ms + SECONDS(positive(probe, "initialDelaySeconds", 0)));
	*t = (struct tally){ .period_ms = SECONDS(positive(probe, "periodSeconds", 10)),
			     .successes_needed = positive(probe, "successThreshold", 1),
			     .failures_needed = positive(probe, "failureThreshold", 3),
			     .early_wait_ms = eager ? EARLY_FIRST_WAIT_MS : 0 };
	t->beat_ms = base_ms + (eager ? MIN(t->period_ms, EARLY_SPAN_MS) : t->period_ms);
	t->due_ms = eager ? base_ms : t->beat_ms;
}

static void wait_for_next_beat(struct tally *t, int64_t now_ms)
{
	/* An early success sets the rhythm. A try that took longer than a period is followed at once. */
	t->beat_ms = MAX(now_ms, MIN(t->beat_ms, t->due_ms) + t->period_ms);
	t->due_ms = t->beat_ms;
	t->early_wait_ms = t->errors = 0;
}

enum tally_news tally_add(struct tally *t, enum result result, int64_t now_ms)
{
	bool passed = result == RESULT_SUCCESS || result == RESULT_WARNING;
	if (!passed && t->early_wait_ms && now_ms < t->beat_ms) {
		t->due_ms = MIN(now_ms + t->early_wait_ms, t->beat_ms);
		t->early_wait_ms *= 2;
		return TALLY_QUIET;
	}
	if (result == RESULT_ERROR && ++t->errors < ERROR_TRIES)
		return TALLY_QUIET;
	wait_for_next_beat(t, now_ms);
	if (result == RESULT_ERROR)
		return TALLY_DISCARDED;
	t->streak = passed == t->last_passed ? t->streak + 1 : 1;
	t->last_passed = passed;
	if (passed)
		return t->streak >= t->successes_needed ? TALLY_PASSED : TALLY_QUIET;
	return t->streak >= t->failures_needed ? TALLY_FAILED : TALLY_FAILURE;
}
