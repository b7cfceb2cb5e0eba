/*
 * errands.h - work on the image store that is too slow for the nodeworker's loop
 *
 * podvisor-puller does it, and may be killed at any moment. It reads {errand, ...}
 * on standard input and writes one answer a line, as in proto/image_control.h.
 * The errands are that header's ls, rm and import {key}, and
 *
 *	collect {wasFull?, all?}  {wantedBytes, freedBytes}; wantedBytes is 0 below the high threshold
 *
 * The catalog is read anew before the last answer is passed on, unless that has
 * "unchanged": true.
 */
#pragma once

#include "base/json.h"

struct errand;

/* Called from the loop. After an answer that is no {progress}, the errand is gone. */
typedef void errand_fn(void *arg, json *answer);

/* NULL on failure. */
struct errand *errands_start(json *request, errand_fn *on_answer, void *arg, struct err *e);

/* Kill it. on_answer is not called again. */
void errands_cancel(struct errand *errand);
