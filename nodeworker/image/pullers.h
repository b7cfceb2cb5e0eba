/*
 * pullers.h - running podvisor-puller, a few at a time
 *
 * Pulls start in the order of asking, but one registry gets only some of the
 * places, so that a stalled one holds up no other. What a killed puller leaves
 * in the store is swept by another puller, since removing it may take long.
 *
 * A puller reads one JSON object on standard input and writes one on standard
 * output, both of them files in memory. {sweep: true} gets nothing, and this
 * gets {digest}, or {error, wasFull?} with wasFull for want of room:
 *
 *	{image, stallMs, knownDigest?, credentials?, forAll?, progress?}
 *
 * See puller/pull.h for these. With progress, descriptor 3 is a socket that gets
 * packets of {done, total, layers: [{digest, done, total}]}, in bytes.
 */
#pragma once

#include "base/json.h"
#include "nodeworker/image/reference.h"

#define PULLERS_MAX 8
#define PULLERS_PER_REGISTRY 3
#define PULLERS_PROGRESS_FD 3

struct puller;

/* Both are called from the loop. */
struct puller_handlers {
	void (*progress)(void *arg, json *progress);
	/* The stored image's digest, or else an error. The puller is gone afterwards. */
	void (*end)(void *arg, const char *digest, const char *error);
};

/* The request is taken over; image, stallMs and progress are filled in here. */
struct puller *pullers_add(const struct reference *ref, json *request, const struct puller_handlers *handlers,
			   void *arg);

/* Withdraw a pull that has not ended, and kill it if it runs. No handler is called. */
void pullers_cancel(struct puller *puller);

/* Have the drafts of dead pullers removed. */
void pullers_sweep(void);
