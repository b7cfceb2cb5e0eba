/*
 * websocket.h - Kubernetes' channels over WebSocket: the first byte of a message names its stream
 *
 * All streams are there from the start. A message may have any size: it is passed on as it comes.
 * Text and binary messages are read alike.
 */
#pragma once

#include "gateway/stream/codec.h"

enum websocket_dialect {
	WEBSOCKET_BINARY,
	WEBSOCKET_BASE64,  /* text: the stream counts from '0', and the data is in base64 */
	WEBSOCKET_CLOSING, /* binary, and the caller ends a stream by naming it on stream 255 */
};

/* Beyond this, a stream's number would not be ASCII. */
#define WEBSOCKET_BASE64_STREAMS (128 - '0')

struct codec *websocket_new(enum websocket_dialect dialect, codec_send_fn *send, void *arg);
