/*
 * logreader.h - what a container wrote, from its log, for the gateway and podvisorctl
 *
 * A reader works from the loop, a bounded piece at a time, and needs no other process to be there.
 * It serves the rotated files and then the current one. A follower ends when the instance has ended
 * or is removed, and all its output is given. A damaged record is left out.
 */
#pragma once

#include "proto/log/logquery.h"

struct logreader;

/* Neither is called from within one of the functions below. */
struct logreader_sink {
	/* Take all of a piece, and say whether there is room for more. It must not close the reader. */
	bool (*write)(void *arg, const char *data, size_t len);
	/* The reader is freed by now. `failure` is NULL if nothing is missing. */
	void (*end)(void *arg, const char *failure);
};

/* The query is copied, and the sink is kept. -ENOENT means that the log is gone. */
int logreader_open(const struct logquery_source *source, const struct logquery *q,
		   const struct logreader_sink *sink, void *arg, struct logreader **out, struct err *e);

/* There is room again. */
void logreader_resume(struct logreader *reader);

/* Give up before the end. */
void logreader_close(struct logreader *reader);
