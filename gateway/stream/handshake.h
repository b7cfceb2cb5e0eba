/*
 * handshake.h - agreeing with a caller on SPDY or WebSocket, and on a protocol within it
 */
#pragma once

#include "gateway/stream/websocket.h"
#include "https/visit.h"

struct stream_protocol {
	const char *name; /* NULL ends a table; "" is for a WebSocket client that names none */
	int version;
	bool is_websocket;
	enum websocket_dialect dialect;
};

/*
 * The first of the caller's protocols that is in the table, with the headers for its 101 added.
 * NULL if the visit was refused.
 */
const struct stream_protocol *handshake_agree(struct visit *v, const struct stream_protocol *table);
