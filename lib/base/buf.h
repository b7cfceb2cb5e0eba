/*
 * buf.h - a growing run of bytes
 *
 * A zeroed struct is empty. Once anything was added, even nothing, data is
 * followed by a NUL that len does not count.
 */
#pragma once

#include "podvisor/mem.h"

struct buf {
	char *data;
	size_t len, cap;
};

#define auto_buf __attribute__((cleanup(buf_free)))

void buf_add(struct buf *b, const void *data, size_t len);
void buf_puts(struct buf *b, const char *text);
void buf_printf(struct buf *b, const char *format, ...) PRINTF(2, 3);

/* Drop the first len bytes. */
void buf_consume(struct buf *b, size_t len);

/* The content as a string, "" when empty. */
const char *buf_str(const struct buf *b) NEVER_NULL;

/* The same for the caller to free, which leaves the buffer empty. */
char *buf_take(struct buf *b) NEVER_NULL;

void buf_free(struct buf *b);
