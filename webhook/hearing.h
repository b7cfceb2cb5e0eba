/*
 * hearing.h - one admission request, put to a process of its operator's (proto/review.h)
 *
 * The review is not parsed here, so whatever it holds can harm only that process.
 */
#pragma once

#include <sys/queue.h>

#include "https/visit.h"

#define HEARINGS_RUNNING_MAX 16 /* of one controller */
#define HEARINGS_WAITING_MAX 256

/* One controller's requests. Zero it and set the first field. */
struct docket {
	json *controller; /* of settings.manager */

	int running, waiting;
	TAILQ_HEAD(, hearing) queue;
};

/* Ends the visit, which has been welcomed. */
void hearing_begin(struct docket *docket, struct visit *v, bool may_change);

/* How long a request may take, by its parameter `timeout`, which may be NULL. */
int64_t hearing_time_ms(const char *timeout);
