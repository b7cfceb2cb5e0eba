/*
 * discovery.h - waiting until the API server serves all of one controller's kinds, and making its charter
 *
 * It goes on asking afterwards, since a definition may be deleted, and come back in another shape.
 */
#pragma once

#include "base/backoff.h"
#include "base/json.h"
#include "podvisor/loop.h"
#include "podvisor/request.h"

/* Zero it, set the first group, and keep it for ever. */
struct discovery {
	json *controller;    /* of settings.manager */
	loop_fn *on_charter; /* there is a new one, and the last has been freed */
	void *arg;

	json *charter;  /* NULL until it is saved */
	char *obstacle; /* what it waits for, or NULL; logged whenever it changes */

	json *served; /* this round's APIResourceLists, by apiVersion */
	const char *asked;
	struct request request;
	struct backoff backoff;
	struct loop_timer retry;
	int64_t began_ms;
};

void discovery_start(struct discovery *d);

/* There is reason to think that something has changed. */
void discovery_hurry(struct discovery *d);
