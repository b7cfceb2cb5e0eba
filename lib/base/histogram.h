/*
 * histogram.h - how durations are distributed. A zeroed struct is empty.
 *
 *	Histogram {buckets: [{upToMs, count}], count, sumMs}
 *
 * A bucket counts all durations up to its bound, that included.
 */
#pragma once

#include "base/json.h"

#define HISTOGRAM_BUCKETS 16

struct histogram {
	int64_t buckets[HISTOGRAM_BUCKETS], count, sum_ms;
};

void histogram_add(struct histogram *h, int64_t ms);

/* As a new Histogram. */
json *histogram_describe(const struct histogram *h);
