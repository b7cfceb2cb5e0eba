#include "watcher/splitter.h"

#include <string.h>
#include <sys/param.h>

/* Returns whether all of it fitted. */
static bool add_capped(struct buf *b, size_t max, const char *from, const char *to)
{
	size_t len = (size_t)(to - from), room = max - b->len;
	if (len)
		buf_add(b, from, MIN(len, room));
	return len <= room;
}

static void add_to_piece(struct splitter *s, const char *from, const char *to)
{
	s->truncated |= !add_capped(&s->piece, s->max, from, to);
}

static bool hand_out(struct splitter *s)
{
	auto_buf struct buf piece = TAKE_LEAVING(s->piece, (struct buf){ 0 });
	bool truncated = TAKE_LEAVING(s->truncated, false);
	struct span text = span_trim((struct span){ piece.data, piece.len });
	return !text.len || s->on_piece(s->arg, text, truncated);
}

void splitter_feed_lines(struct splitter *s, const char *data, size_t len)
{
	const char *end = data + len;
	for (const char *newline; (newline = memchr(data, '\n', (size_t)(end - data))); data = newline + 1) {
		add_to_piece(s, data, newline);
		if (!hand_out(s))
			return;
	}
	add_to_piece(s, data, end);
}

static bool items_just_opened(const struct buf *envelope)
{
	struct span items = span_member(span_trim((struct span){ envelope->data, envelope->len }), "items");
	return items.len == 1 && *items.at == '[';
}

void splitter_feed_list(struct splitter *s, const char *data, size_t len)
{
	const char *end = data + len;
	for (const char *at = data; at < end; at++) {
		if (!span_step(&s->nesting, *at))
			continue;
		long depth = s->nesting.depth;
		if (!s->in_items && *at == '[' && depth == 2) {
			s->in_items = add_capped(&s->envelope, s->max, data, at + 1) &&
				      items_just_opened(&s->envelope);
			data = at + 1;
		} else if (s->in_items && (depth == 1 || (*at == ',' && depth == 2))) {
			add_to_piece(s, data, at);
			s->in_items = depth == 2;
			data = s->in_items ? at + 1 : at;
			if (!hand_out(s))
				return;
		}
	}
	if (s->in_items)
		add_to_piece(s, data, end);
	else
		add_capped(&s->envelope, s->max, data, end);
}

void splitter_reset(struct splitter *s)
{
	buf_free(&s->piece);
	buf_free(&s->envelope);
	*s = (struct splitter){ .max = s->max, .on_piece = s->on_piece, .arg = s->arg };
}
