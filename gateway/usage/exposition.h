/*
 * exposition.h - Prometheus' text format. A family's samples follow its head, with no other between.
 */
#pragma once

#include "base/json.h"

#define EXPOSITION_TYPE "text/plain; version=0.0.4; charset=utf-8"

/* help is one line, without a backslash. */
void exposition_head(struct buf *out, const char *name, const char *type, const char *help);

struct sample {
	const char *labels[3][2]; /* names and values; those without a value are left out */
	int64_t value;            /* not negative */
	int decimals;             /* how many of its digits are behind the point */
	int64_t wall_ms;          /* 0: no timestamp */
};
void exposition_sample(struct buf *out, const char *name, struct sample sample);

/* The samples of a Histogram (base/histogram.h), in seconds. */
void exposition_histogram(struct buf *out, const char *name, json *histogram);
