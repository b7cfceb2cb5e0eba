/*
 * progress.h - how far each layer of an image has come, shared by the processes that fetch them
 */
#pragma once

#include "nodeworker/puller/manifest.h"

#define PROGRESS_PERIOD_MS 100

/* Gets {done, total, layers: [{digest, done, total}]}, in bytes. Any of the processes may call it. */
typedef void progress_fn(void *arg, json *progress);

struct progress {
	const struct manifest *manifest;
	progress_fn *tell; /* or NULL */
	void *arg;
	struct progress_counts *counts;
};

/* Set all but counts first. */
void progress_begin(struct progress *progress);

/* Tells, unless that was done within the period. */
void progress_set(struct progress *progress, size_t layer, int64_t done);

/* Tells once more. */
void progress_end(struct progress *progress);
