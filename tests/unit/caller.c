#include "tests/unit/caller.h"

#include <arpa/inet.h>
#include <stdlib.h>
#include <string.h>

#include "gateway/stream/spdy.h"

void caller_receive(void *buf, const void *data, size_t len)
{
	buf_add(buf, data, len);
}

static void note(const struct said *what, const struct said *before, struct buf *out)
{
	static const char *const names[] = {
		[SAID_OPEN] = "open",   [SAID_DATA] = "data", [SAID_END] = "end",
		[SAID_RESET] = "reset", [SAID_PING] = "ping", [SAID_GOODBYE] = "goodbye",
		[SAID_FAULT] = "fault",
	};
	if (what->kind == SAID_HEARTBEAT || (what->kind == SAID_DATA && !what->len))
		abort();
	if (what->kind == SAID_DATA && before->kind == SAID_DATA && what->stream == before->stream) {
		out->len--;
	} else {
		buf_puts(out, names[what->kind]);
		if (what->kind <= SAID_RESET)
			buf_printf(out, " %u", what->stream);
		buf_puts(out, what->len ? " " : "");
	}
	buf_add(out, what->data, what->len);
	if (what->kind == SAID_OPEN)
		buf_printf(out, " %s %s %s", what->type, what->port, what->request);
	if (what->kind == SAID_FAULT)
		buf_printf(out, " %s", what->data);
	buf_puts(out, "\n");
}

void caller_transcribe(struct codec *c, const void *data, size_t len, size_t step, struct buf *out)
{
	struct said before = { 0 };
	bool is_over = false;
	buf_puts(out, "");
	for (struct unread all = { data, len }; all.len && !is_over;) {
		/* A copy, so that the sanitizer sees a codec that reads beyond its piece or keeps it. */
		struct unread piece = unread_take(&all, step);
		auto_free char *copy = memcpy(xcalloc(piece.len, 1), piece.data, piece.len);
		piece.data = copy;
		for (struct said what; !is_over && c->read(c, &piece, &what); before = what) {
			note(&what, &before, out);
			if (what.kind == SAID_OPEN || what.kind == SAID_PING)
				c->write(c, &what);
			is_over = what.kind == SAID_GOODBYE || what.kind == SAID_FAULT;
		}
		if (piece.len && !is_over)
			abort();
	}
	c->free(c);
}

void caller_add_word(struct buf *out, uint32_t word)
{
	buf_add(out, &(uint32_t){ htonl(word) }, 4);
}

void caller_add_string(struct buf *out, const char *text)
{
	caller_add_word(out, strlen(text));
	buf_puts(out, text);
}

void caller_spdy_frame(struct buf *out, uint32_t first, unsigned flags, const void *body, size_t len)
{
	caller_add_word(out, first);
	caller_add_word(out, flags << 24 | len);
	buf_add(out, body, len);
}

void caller_spdy_start(z_stream *z)
{
	auto_buf struct buf dictionary = { 0 };
	spdy_dictionary(&dictionary);
	if (deflateInit2(z, Z_BEST_COMPRESSION, Z_DEFLATED, 12, 2, Z_DEFAULT_STRATEGY) != Z_OK ||
	    deflateSetDictionary(z, (const Bytef *)dictionary.data, dictionary.len) != Z_OK)
		abort();
}

void caller_spdy_open_with(struct buf *out, z_stream *z, uint32_t stream, const void *block, size_t len)
{
	size_t room = 2 * len + 64;
	auto_free Bytef *packed = xcalloc(room, 1);
	z->next_in = block;
	z->avail_in = len;
	z->next_out = packed;
	z->avail_out = room;
	deflate(z, Z_SYNC_FLUSH);
	auto_buf struct buf body = { 0 };
	caller_add_word(&body, stream);
	buf_add(&body, (char[6]){ 0 }, 6);
	buf_add(&body, packed, room - z->avail_out);
	caller_spdy_frame(out, CALLER_CONTROL | 1, 0, body.data, body.len);
}

void caller_spdy_open(struct buf *out, z_stream *z, uint32_t stream, const char *type, const char *port,
		      const char *request)
{
	const char *strings[] = { "requestid", request, "other", "x", "streamtype", type, "port", port };
	auto_buf struct buf block = { 0 };
	caller_add_word(&block, COUNT(strings) / 2);
	for (size_t i = 0; i < COUNT(strings); i++)
		caller_add_string(&block, strings[i]);
	caller_spdy_open_with(out, z, stream, block.data, block.len);
}

void caller_websocket_frame(struct buf *out, unsigned first, const void *payload, size_t len)
{
	const uint8_t mask[] = { 0x5a, len, 0xc3, first };
	buf_add(out, (uint8_t[]){ first, 0x80 | (len < 126 ? len : len <= UINT16_MAX ? 126 : 127) }, 2);
	if (len > UINT16_MAX) {
		caller_add_word(out, 0);
		caller_add_word(out, len);
	} else if (len >= 126) {
		buf_add(out, &(uint16_t){ htons(len) }, 2);
	}
	buf_add(out, mask, sizeof(mask));
	buf_add(out, payload, len);
	for (size_t i = 0; i < len; i++)
		out->data[out->len - len + i] ^= mask[i % 4];
}
