/*
 * codec.h - numbered streams as bytes, in SPDY (spdy.h) or in WebSocket channels (websocket.h)
 *
 * A codec is the server's side of one connection. It does no I/O, holds bounded memory,
 * and reads the same however its input is split, but for the borders between SAID_DATA.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum said_kind {
	SAID_OPEN,      /* read: the caller opens a stream. Written: it is accepted. */
	SAID_DATA,      /* only what is written may be empty */
	SAID_END,       /* no more data in this direction */
	SAID_RESET,     /* no more data in either */
	SAID_PING,      /* written: the answer to one, with its data */
	SAID_HEARTBEAT, /* only written: bytes that the caller neither shows nor answers */
	SAID_GOODBYE,
	SAID_FAULT, /* the protocol is broken. data is the reason, as a string. */
};

/* What was read is valid until the next read. */
struct said {
	enum said_kind kind;
	uint32_t stream;
	const char *data;
	size_t len;
	const char *type, *port, *request; /* the headers of SAID_OPEN, "" if absent */
};

struct unread {
	const char *data;
	size_t len;
};

typedef void codec_send_fn(void *arg, const void *data, size_t len);

struct codec {
	/* Takes from `in`. False if that is used up and nothing is left to tell. Stop at a goodbye or a
	 * fault. */
	bool (*read)(struct codec *c, struct unread *in, struct said *out);
	/* Leaves out what the protocol cannot say. Data is at most CODEC_MAX_DATA. */
	void (*write)(struct codec *c, const struct said *what);
	void (*free)(struct codec *c);
	codec_send_fn *send;
	void *arg;
};

#define CODEC_MAX_DATA (128 * 1024)

/* Take up to `most` bytes off the front. */
static inline struct unread unread_take(struct unread *in, size_t most)
{
	struct unread front = { in->data, in->len < most ? in->len : most };
	in->data += front.len;
	in->len -= front.len;
	return front;
}
