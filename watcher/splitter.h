/*
 * splitter.h - cutting the API server's replies into pieces as they arrive
 *
 * A watch is cut into its lines and a list into its items, so that memory holds
 * one piece at a time and one odd piece spoils no other. How the bytes were
 * chunked makes no difference, and a piece that never ends is never handed out.
 * Of a piece longer than `max` only the first `max` bytes are kept.
 */
#pragma once

#include "base/buf.h"
#include "base/span.h"

/* Return false to stop; the splitter is then not touched again, and may have been reset. */
typedef bool splitter_fn(void *arg, struct span piece, bool truncated);

/* Zero it, and set the first three. */
struct splitter {
	size_t max;
	splitter_fn *on_piece;
	void *arg;

	struct buf piece;
	bool truncated;
	struct buf envelope; /* the list so far, with "items" left empty; cut at `max` too */
	struct span_nesting nesting;
	bool in_items;
};

/* Blank lines are skipped. */
void splitter_feed_lines(struct splitter *s, const char *data, size_t len);

void splitter_feed_list(struct splitter *s, const char *data, size_t len);

/* Free what it holds, which makes it ready for another reply. */
void splitter_reset(struct splitter *s);
