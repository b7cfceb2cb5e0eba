/*
 * logquery.h - which log a caller wants, and what of it
 */
#pragma once

#include "base/json.h"

/* A zeroed one asks for all that there is now. */
struct logquery {
	bool follow, previous, timestamps;
	bool has_tail, has_since;
	int64_t tail_lines;  /* records, so each piece of a long line counts */
	int64_t since_ns;    /* as clock_wall_ns() */
	int64_t limit_bytes; /* of output; 0: no limit */
};

/*
 * Set an option from text, by its name in the API: follow, previous, timestamps, tailLines, limitBytes,
 * sinceSeconds, sinceTime or stream. Returns -EINVAL for what is no such value, and -ERANGE for one
 * that is not allowed. A NULL value sets nothing.
 */
int logquery_set(struct logquery *q, const char *name, const char *value, struct err *e);

/* The names above, and then NULL. */
extern const char *const logquery_names[];

/* One instance's log. */
struct logquery_source {
	char *path;         /* of its current file */
	char *instance_dir; /* see keeper.h */
	int64_t max_files;  /* of the settings; 0 if they are not loaded */
};

/*
 * Pick the instance from a Sighting, with kubelet's rules and words. -ENOENT means no such container,
 * and -EINVAL that it has no such instance, or not yet. Free the source whatever the result.
 */
int logquery_locate(const struct logquery *q, json *sighting, const char *container, const char *run_dir,
		    struct logquery_source *out, struct err *e);
void logquery_source_free(struct logquery_source *source);

/* The layout of podworker/logs.h; to free. A pod without a usable name has no directory: NULL. */
char *logquery_pod_dir(json *pod, const char *uid);
char *logquery_path(const char *pod_dir, const char *container, int64_t attempt);
