#include "base/histogram.h"

static const int64_t bounds_ms[HISTOGRAM_BUCKETS] = {
	5, 10, 25, 50, 100, 250, 500, 1000, 2500, 5000, 10000, 30000, 60000, 120000, 300000, 600000
};

void histogram_add(struct histogram *h, int64_t ms)
{
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++)
		h->buckets[i] += ms <= bounds_ms[i];
	h->count++;
	h->sum_ms += ms;
}

json *histogram_describe(const struct histogram *h)
{
	json *histogram = json_new_object(), *buckets = json_put_array(histogram, "buckets");
	for (size_t i = 0; i < HISTOGRAM_BUCKETS; i++) {
		json *bucket = json_push(buckets, json_new_object());
		json_put_int(bucket, "upToMs", bounds_ms[i]);
		json_put_int(bucket, "count", h->buckets[i]);
	}
	json_put_int(histogram, "count", h->count);
	json_put_int(histogram, "sumMs", h->sum_ms);
	return histogram;
}
