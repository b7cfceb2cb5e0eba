/*
 * pullers.h - running podvisor-puller, a few at a time
 *
 * Pulls start in the order of asking, but one registry gets only some of the
 * places, so that a stalled one holds up no other. What a killed puller leaves
 * in the store is swept by another puller, since removing it may take long.
 *
 * A puller reads one JSON object on standard input and writes one on standard
 * output: {image, stallMs, knownDigest?} gets {digest} or {error}, and {sweep:
 * true} gets nothing.
 */
#pragma once

#include "nodeworker/image/reference.h"

#define PULLERS_MAX 8
#define PULLERS_PER_REGISTRY 3

struct puller;

/* The stored image's digest, or else an error. Called from the loop; the puller is gone afterwards. */
typedef void puller_fn(void *arg, const char *digest, const char *error);

/* known_digest is what the reference last resolved to, or NULL. */
struct puller *pullers_add(const struct reference *ref, const char *known_digest, puller_fn *on_end,
			   void *arg);

/* Withdraw a pull that has not ended, and kill it if it runs. on_end is not called. */
void pullers_cancel(struct puller *puller);

/* Have the drafts of dead pullers removed. */
void pullers_sweep(void);
