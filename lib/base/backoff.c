#include "base/backoff.h"

#include <stdlib.h>

int64_t backoff_next(struct backoff *b, int64_t base_ms, int64_t cap_ms)
{
	int64_t wait = base_ms;
	for (unsigned i = 0; i < b->failures && wait < cap_ms; i++)
		wait *= 2;
	b->failures++;
	return wait < cap_ms ? wait : cap_ms;
}

int64_t backoff_jitter(int64_t wait_ms, unsigned percent)
{
	return wait_ms + wait_ms * percent / 100 * arc4random_uniform(1001) / 1000;
}
