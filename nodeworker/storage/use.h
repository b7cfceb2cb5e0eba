/*
 * use.h - one pod's wish for one volume, on its way to a grant; for this folder alone
 *
 * A step begins at the top each time, and goes as far as it can with what has been fetched. It returns 0,
 * USE_WAIT or -errno. A failure is reported to the pod, and forgets all that was fetched.
 */
#pragma once

#include <sys/queue.h>

#include "base/backoff.h"
#include "nodeworker/crew.h"
#include "podvisor/request.h"

enum { USE_WAIT = 1 };

struct use {
	struct inquiry *inquiry;
	json *pod, *volume; /* borrowed from its question */
	bool is_granted;
	bool has_published; /* it has made a call, whose outcome is its own */

	json *fetched; /* by name; false for what does not exist */
	char *awaited;
	struct request request;
	struct loop_timer timer;
	struct backoff backoff;
	bool is_resting; /* after a failure or a grant */
	LIST_ENTRY(use) link;
};

/* 0 with the object, borrowed, which is NULL if it does not exist. With a body it is a POST. Frees the path.
 */
int use_fetch(struct use *u, const char *name, char *path, json *body, json **out);

/* Have the step called again by then. */
void use_wake_at(struct use *u, int64_t due_ms);

/* In csi.c: publish a PersistentVolume, or with NULL the inline volume, and fill in the grant. */
int csi_step(struct use *u, json *pv, json *grant, struct err *e);
