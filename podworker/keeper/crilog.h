/*
 * crilog.h - a container's output as CRI log records
 *
 *	<RFC 3339 with nanoseconds> <stdout|stderr> <F|P> <bytes>\n
 *
 * F ends a line. P is a piece of one that goes on, or that the container never
 * ended. The bytes are kept as they came, without the newline.
 */
#pragma once

#include "base/buf.h"

#define CRILOG_RECORD_MAX 16384

struct crilog_stream {
	const char *name;
	struct buf pending; /* the start of a line, CRILOG_RECORD_MAX at most */
};

/* Append to out the records that these bytes complete. */
void crilog_feed(struct crilog_stream *stream, const char *data, size_t len, const char *stamp,
		 struct buf *out);

/* At the end of the stream: append what is pending. */
void crilog_finish(struct crilog_stream *stream, const char *stamp, struct buf *out);
