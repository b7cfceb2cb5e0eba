/*
 * caller.h - the client's side of the stream codecs, for their unit tests and fuzz targets
 */
#pragma once

#define ZLIB_CONST
#include <zlib.h>

#include "base/buf.h"
#include "gateway/stream/codec.h"

/* A codec_send_fn for a struct buf. */
void caller_receive(void *buf, const void *data, size_t len);

/*
 * Feed a codec in pieces of `step` bytes, free it, and append all that it told, a line each:
 * "open 1 TYPE PORT REQUEST", "data 1 BYTES", "end 1", "reset 1", "ping BYTES", "goodbye" or "fault WHY".
 * Data that follows data of the same stream joins its line. It answers openings and pings.
 */
void caller_transcribe(struct codec *c, const void *data, size_t len, size_t step, struct buf *out);

void caller_add_word(struct buf *out, uint32_t word);
/* With its length before it, as in a header block. */
void caller_add_string(struct buf *out, const char *text);

/* The first word is a stream's number, or CALLER_CONTROL with a type. */
#define CALLER_CONTROL 0x80030000u
void caller_spdy_frame(struct buf *out, uint32_t first, unsigned flags, const void *body, size_t len);

#define auto_deflater __attribute__((cleanup(deflateEnd)))
/* Start a zeroed deflater with SPDY's dictionary. */
void caller_spdy_start(z_stream *z);
/* SYN_STREAM with any bytes for its header block, or with three headers. */
void caller_spdy_open_with(struct buf *out, z_stream *z, uint32_t stream, const void *block, size_t len);
void caller_spdy_open(struct buf *out, z_stream *z, uint32_t stream, const char *type, const char *port,
		      const char *request);

/* A masked frame. Its first byte has FIN (0x80) and the opcode. */
void caller_websocket_frame(struct buf *out, unsigned first, const void *payload, size_t len);
