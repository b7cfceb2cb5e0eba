/*
 * crilog.h - a container's output as CRI log records
 *
 *	<RFC 3339 with nanoseconds> <stdout|stderr> <F|P> <bytes>\n
 *
 * F ends a line. P is a piece of one that goes on, or that the container never
 * ended. The bytes are kept as they came, without the newline. As containerd
 * does, a carriage return right before it counts as part of it.
 */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

#define CRILOG_RECORD_MAX 16384
#define CRILOG_BATCH 32768

struct crilog_input {
	const char *stream, *stamp;
	const char *data;
	size_t len;
	bool is_all; /* an unfinished line is not to wait for its end */
	size_t room; /* unless 0: no record begins at or beyond this many bytes */
};

/*
 * Append records to out until it holds CRILOG_BATCH or the room, and return how many
 * bytes of the input they hold. Those bytes alone, with is_all, give the same records.
 */
size_t crilog_format(const struct crilog_input *input, struct buf *out);
