#include "podworker/keeper/crilog.h"

#include <string.h>

static void record(struct crilog_stream *stream, const char *tag, const char *data, size_t len,
		   const char *stamp, struct buf *out)
{
	buf_puts(out, stamp);
	buf_puts(out, " ");
	buf_puts(out, stream->name);
	buf_puts(out, tag);
	buf_add(out, stream->pending.data, stream->pending.len);
	buf_add(out, data, len);
	buf_puts(out, "\n");
	buf_free(&stream->pending);
}

void crilog_feed(struct crilog_stream *stream, const char *data, size_t len, const char *stamp,
		 struct buf *out)
{
	while (len) {
		size_t room = CRILOG_RECORD_MAX - stream->pending.len;
		const char *newline = memchr(data, '\n', len <= room ? len : room + 1);
		if (!newline && len <= room) {
			buf_add(&stream->pending, data, len);
			return;
		}
		size_t taken = newline ? (size_t)(newline - data) : room;
		record(stream, newline ? " F " : " P ", data, taken, stamp, out);
		taken += newline != NULL;
		data += taken;
		len -= taken;
	}
}

void crilog_finish(struct crilog_stream *stream, const char *stamp, struct buf *out)
{
	if (stream->pending.len)
		record(stream, " P ", NULL, 0, stamp, out);
}
