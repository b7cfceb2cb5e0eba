/*
 * logcursor.h - a place between two records of a log, which may be rotated meanwhile (logset.h)
 *
 * Each step reads one window at most. The window is the caller's, and is not needed between steps.
 */
#pragma once

#include <sys/types.h>

#include "podvisor/err.h"
#include "proto/log/logset.h"

#define LOGCURSOR_WINDOW ((size_t)128 << 10) /* a longer record is damaged */

struct logcursor {
	struct logset set;
	int64_t max_files;
	int fd;
	int64_t offset;
	bool is_in_long_record;
	bool is_astray;     /* another program has renamed or removed its file, perhaps with the directory */
	bool is_superseded; /* and the keeper has left that file */
	int64_t unscanned;  /* on the way back: how much of the file */
	int last_fd;        /* where the log ended at first; -1 for a follower */
	int64_t last_size;
};

/*
 * Start at the log's end. Unless it follows, it will never go beyond that. The path is borrowed. With
 * max_files above 0, files that were kept only for this cursor are removed behind it. Close it whatever
 * the result. -ENOENT means that there is no such log.
 */
int logcursor_open(struct logcursor *c, const char *path, bool follows, int64_t max_files, struct err *e);
void logcursor_close(struct logcursor *c);

/* Next, either go to the first record that is left, */
int logcursor_rewind(struct logcursor *c, struct err *e);

/* or go back over *records, which is counted down. -EAGAIN asks for another step, which one may omit. */
int logcursor_step_back(struct logcursor *c, int64_t *records, char *window, struct err *e);

/*
 * Read whole records into the window, and return their length. 0 means that there are none for now, and
 * -EAGAIN asks for another step. -ESTALE means that what came next has been removed.
 */
ssize_t logcursor_read(struct logcursor *c, char *window, struct err *e);
