/*
 * reflector.h - keeping a store equal to one query's objects on the API server
 *
 * It lists, then watches from the list's resource version. A watch that ends or
 * is cut resumes where it was; when the server no longer has that version, it
 * lists again. Every failure is retried, for ever.
 */
#pragma once

#include "base/loop.h"
#include "kube/rest.h"
#include "watcher/objects.h"
#include "watcher/splitter.h"

/* Zero it, and set the first four. The callback must not stop the reflector. */
struct reflector {
	const char *query;
	struct objects *objects;
	/* A list has been committed (error is NULL), or a list or watch has failed. */
	void (*on_state)(void *arg, const char *error);
	void *arg;

	char *version;    /* where to watch from; NULL: a list is needed */
	bool just_listed; /* no watch has worked since the last list */
	bool unpaged;     /* paging was too slow last time */
	bool forbidden;   /* the last attempt got 403 */
	char *error;      /* of the last attempt that failed */
	int64_t started_ms;
	int64_t heard_ms; /* when a list, an event or a bookmark last came; else 0 */
	struct rest_call *call;
	struct splitter splitter;
	struct loop_timer retry;
	struct backoff backoff;
	int64_t next_complaint_ms;
};

/* Of all reflectors so far. A resync is a complete list other than a reflector's first. */
extern struct reflector_counts {
	int64_t resyncs, failures;
} reflector_counts;

void reflector_start(struct reflector *r);

/* There is reason to think that access was granted: if it waits after a 403, try again now. */
void reflector_hurry(struct reflector *r);

/* Whether the last list or watch has failed, and none has been accepted since. */
bool reflector_is_failing(const struct reflector *r);

void reflector_stop(struct reflector *r);
