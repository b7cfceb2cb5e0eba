/*
 * channel.h - an HTTP/2 session of nghttp2 on a Unix socket, driven by the loop
 */
#pragma once

#include <nghttp2/nghttp2.h>
#include <string.h>

#include "base/buf.h"
#include "base/loop.h"

#define CHANNEL_HEADER(name, value)                                                                          \
	((nghttp2_nv){ (uint8_t *)(name), (uint8_t *)(value), strlen(name), strlen(value), 0 })

/* Zero it, and set the first three. */
struct channel {
	nghttp2_session *session;
	loop_fn *on_turn; /* after nghttp2 has had what came, and outside it; may close the channel */
	void *arg;

	const char *failure; /* once the connection is over */
	struct loop_io io;
	struct buf unsent;
};

/* Takes the socket over, which must not block. */
void channel_open(struct channel *c, int fd);
void channel_close(struct channel *c);

/* After submitting anything outside nghttp2's callbacks. */
void channel_wake(struct channel *c);

/* A body for nghttp2 that empties the buffer. */
ssize_t channel_read_body(struct buf *body, uint8_t *out, size_t most, uint32_t *flags);

/* Paths may be longer than a socket's address. Both return a descriptor, or -errno. */
int channel_connect(const char *path);
int channel_listen(const char *dir, const char *name);
