#include "podworker/keeper/pace.h"

#include <sys/param.h>

#define DEBT_MAX (PACE_PATIENCE_MS * PACE_BYTES_PER_S / 1000)

int64_t pace_note(struct pace *pace, int64_t now_ms, size_t taken, bool is_behind)
{
	int64_t waited_ms = pace->since_ms ? now_ms - pace->since_ms : 0;
	/* Capped first, since it may be we who were held up. */
	int64_t debt = MIN(pace->debt + waited_ms * PACE_BYTES_PER_S / 1000, DEBT_MAX);
	pace->debt = MAX(debt - (int64_t)taken, 0);
	pace->since_ms = is_behind ? now_ms : 0;
	return (DEBT_MAX - pace->debt) * 1000 / PACE_BYTES_PER_S;
}
