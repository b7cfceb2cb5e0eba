/*
 * A frame is two big-endian words and a body:
 *
 *	control   1, version(15 bits), type(16)    flags(8), length(24)
 *	data      0, stream(31)                    flags(8), length(24)
 *
 * Data is passed on as it comes. A control frame is collected first.
 */
#include "gateway/stream/spdy.h"

#include <arpa/inet.h>
#include <assert.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#define ZLIB_CONST
#include <zlib.h>

#define HEAD_SIZE 8
#define CONTROL 0x80000000u
#define VERSION 3
#define FLAG_FIN 1

enum { SYN_STREAM = 1, SYN_REPLY, RST_STREAM, SETTINGS, PING = 6, GOAWAY, HEADERS, WINDOW_UPDATE };
enum { GOAWAY_OK, GOAWAY_PROTOCOL_ERROR, RST_CANCEL = 5 };

/* A ping with an odd number passes for the answer to one of the client's, and it has sent no such. */
#define UNASKED_PING 0xffffffffu

struct spdy {
	struct codec codec;
	z_stream inflater, deflater; /* each lasts as long as the connection */
	struct buf frame;            /* its head, and then the body of a control frame */
	size_t data_left;
	uint32_t stream; /* of the last frame */
	bool end_is_due; /* on that stream */
	uint32_t last_opened;
	char *type, *port, *request;
};

static uint32_t word_at(const char *bytes)
{
	uint32_t word;
	memcpy(&word, bytes, sizeof(word));
	return ntohl(word);
}

static bool fault(struct said *out, const char *why)
{
	*out = (struct said){ .kind = SAID_FAULT, .data = why };
	return true;
}

static int use_dictionary(z_stream *z, int (*set)(z_stream *, const Bytef *, uInt))
{
	auto_buf struct buf dictionary = { 0 };
	spdy_dictionary(&dictionary);
	return set(z, (const Bytef *)dictionary.data, dictionary.len);
}

/* A length, and that many bytes. */
static bool take_string(struct unread *block, struct unread *out)
{
	if (block->len < 4)
		return false;
	size_t len = word_at(unread_take(block, 4).data);
	*out = unread_take(block, len);
	return out->len == len;
}

/* A header that is repeated has NULs between its values, so this keeps the first. */
static void keep_header(char **slot, const char *wanted, struct unread name, struct unread value)
{
	if (!*slot && name.len == strlen(wanted) && strncasecmp(name.data, wanted, name.len) == 0)
		*slot = xstrndup(value.data, value.len);
}

static const char *read_pairs(struct spdy *s, struct unread block)
{
	static const char malformed[] = "malformed SPDY header block";
	str_set(&s->type, NULL);
	str_set(&s->port, NULL);
	str_set(&s->request, NULL);
	if (block.len < 4)
		return malformed;
	for (uint32_t count = word_at(unread_take(&block, 4).data); count; count--) {
		struct unread name, value;
		if (!take_string(&block, &name) || !take_string(&block, &value))
			return malformed;
		keep_header(&s->type, "streamtype", name, value);
		keep_header(&s->port, "port", name, value);
		keep_header(&s->request, "requestid", name, value);
	}
	return block.len ? malformed : NULL;
}

/* Returns what is wrong, or NULL. */
static const char *read_headers(struct spdy *s, struct unread packed)
{
	char block[SPDY_MAX_CONTROL + 1];
	z_stream *z = &s->inflater;
	z->next_in = (const Bytef *)packed.data;
	z->avail_in = packed.len;
	z->next_out = (Bytef *)block;
	z->avail_out = sizeof(block);
	int r = inflate(z, Z_SYNC_FLUSH);
	if (r == Z_NEED_DICT && use_dictionary(z, inflateSetDictionary) == Z_OK)
		r = inflate(z, Z_SYNC_FLUSH);
	if (!z->avail_out)
		return "SPDY header block is too large";
	if (r != Z_OK || z->avail_in)
		return "SPDY header block does not inflate";
	return read_pairs(s, (struct unread){ block, sizeof(block) - z->avail_out });
}

static bool read_opening(struct spdy *s, struct said *out)
{
	if (s->stream % 2 == 0 || s->stream <= s->last_opened)
		return fault(out, "SPDY streams must have odd, rising numbers");
	s->last_opened = s->stream;
	*out = (struct said){ .kind = SAID_OPEN,
			      .stream = s->stream,
			      .type = s->type ? s->type : "",
			      .port = s->port ? s->port : "",
			      .request = s->request ? s->request : "" };
	return true;
}

/* A whole control frame, of a length that fits its type. True if it says something. */
static bool read_control(struct spdy *s, unsigned type, unsigned flags, struct unread body, struct said *out)
{
	switch (type) {
	case SYN_STREAM:
	case SYN_REPLY:
	case HEADERS: {
		s->stream = word_at(unread_take(&body, type == SYN_STREAM ? 10 : 4).data) & ~CONTROL;
		const char *why = read_headers(s, body);
		if (why)
			return fault(out, why);
		if (type == SYN_STREAM)
			read_opening(s, out);
		s->end_is_due = (flags & FLAG_FIN) && s->stream % 2 && s->stream <= s->last_opened;
		return type == SYN_STREAM;
	}
	case RST_STREAM:
		*out = (struct said){ .kind = SAID_RESET, .stream = word_at(body.data) & ~CONTROL };
		return true;
	case PING:
		*out = (struct said){ .kind = SAID_PING, .data = body.data, .len = body.len };
		return word_at(body.data) % 2;
	case GOAWAY:
		*out = (struct said){ .kind = SAID_GOODBYE };
		return true;
	default:
		return false;
	}
}

static bool length_fits(unsigned type, size_t len)
{
	switch (type) {
	case SYN_STREAM:
		return len > 10;
	case SYN_REPLY:
	case HEADERS:
		return len > 4;
	case SETTINGS:
		return len % 8 == 4;
	case PING:
		return len == 4;
	case RST_STREAM:
	case GOAWAY:
	case WINDOW_UPDATE:
		return len == 8;
	default:
		return true;
	}
}

/* Collect the frame up to this size. */
static bool collect(struct spdy *s, struct unread *in, size_t size)
{
	struct unread more = unread_take(in, size > s->frame.len ? size - s->frame.len : 0);
	buf_add(&s->frame, more.data, more.len);
	return s->frame.len >= size;
}

/* Go on with a frame whose head is there. True if it says something. */
static bool read_frame(struct spdy *s, struct unread *in, struct said *out)
{
	uint32_t first = word_at(s->frame.data), second = word_at(s->frame.data + 4);
	unsigned type = first & 0xffff, flags = second >> 24;
	size_t len = second & 0xffffff;
	if (!(first & CONTROL)) {
		if (first % 2 == 0 || first > s->last_opened || (flags & ~FLAG_FIN))
			return fault(out, "SPDY data frame with an unknown stream or flag");
		s->stream = first;
		s->data_left = len;
		s->end_is_due = flags;
		s->frame.len = 0;
		return false;
	}
	if ((first & ~CONTROL) >> 16 != VERSION)
		return fault(out, "SPDY version is not 3");
	if (len > SPDY_MAX_CONTROL)
		return fault(out, "SPDY control frame is too large");
	if (!length_fits(type, len))
		return fault(out, "SPDY control frame has the wrong length");
	if (!collect(s, in, HEAD_SIZE + len))
		return false;
	s->frame.len = 0;
	return read_control(s, type, flags, (struct unread){ s->frame.data + HEAD_SIZE, len }, out);
}

static bool spdy_read(struct codec *c, struct unread *in, struct said *out)
{
	struct spdy *s = (struct spdy *)c;
	for (;;) {
		if (s->end_is_due && !s->data_left) {
			s->end_is_due = false;
			*out = (struct said){ .kind = SAID_END, .stream = s->stream };
			return true;
		}
		if (!in->len)
			return false;
		if (s->data_left) {
			struct unread part = unread_take(in, s->data_left);
			s->data_left -= part.len;
			*out = (struct said){ SAID_DATA, s->stream, .data = part.data, .len = part.len };
			return true;
		}
		if (collect(s, in, HEAD_SIZE) && read_frame(s, in, out))
			return true;
	}
}

static void send_frame(struct spdy *s, uint32_t first, unsigned flags, const void *body, size_t len)
{
	uint32_t head[] = { htonl(first), htonl(flags << 24 | len) };
	s->codec.send(s->codec.arg, head, sizeof(head));
	if (len)
		s->codec.send(s->codec.arg, body, len);
}

static void send_control(struct spdy *s, unsigned type, const void *body, size_t len)
{
	send_frame(s, CONTROL | VERSION << 16 | type, 0, body, len);
}

static void send_reply(struct spdy *s, uint32_t stream)
{
	static const Bytef no_headers[4];
	uint32_t body[16] = { htonl(stream) };
	z_stream *z = &s->deflater;
	z->next_in = no_headers;
	z->avail_in = sizeof(no_headers);
	z->next_out = (Bytef *)&body[1];
	z->avail_out = sizeof(body) - sizeof(body[0]);
	deflate(z, Z_SYNC_FLUSH);
	assert(!z->avail_in && z->avail_out);
	send_control(s, SYN_REPLY, body, sizeof(body) - z->avail_out);
}

static void spdy_write(struct codec *c, const struct said *what)
{
	struct spdy *s = (struct spdy *)c;
	switch (what->kind) {
	case SAID_OPEN:
		send_reply(s, what->stream);
		break;
	case SAID_DATA:
		send_frame(s, what->stream, 0, what->data, what->len);
		break;
	case SAID_END:
		send_frame(s, what->stream, FLAG_FIN, NULL, 0);
		break;
	case SAID_RESET:
		send_control(s, RST_STREAM, (uint32_t[]){ htonl(what->stream), htonl(RST_CANCEL) }, 8);
		break;
	case SAID_PING:
		send_control(s, PING, what->data, what->len);
		break;
	case SAID_HEARTBEAT:
		send_control(s, PING, &(uint32_t){ UNASKED_PING }, 4);
		break;
	case SAID_GOODBYE:
	case SAID_FAULT: {
		uint32_t status = what->kind == SAID_FAULT ? GOAWAY_PROTOCOL_ERROR : GOAWAY_OK;
		send_control(s, GOAWAY, (uint32_t[]){ htonl(s->last_opened), htonl(status) }, 8);
	}
	}
}

static void spdy_free(struct codec *c)
{
	struct spdy *s = (struct spdy *)c;
	inflateEnd(&s->inflater);
	deflateEnd(&s->deflater);
	buf_free(&s->frame);
	free(s->type);
	free(s->port);
	free(s->request);
	free(s);
}

struct codec *spdy_new(codec_send_fn *send, void *arg)
{
	struct spdy *s = xcalloc(1, sizeof(*s));
	s->codec = (struct codec){ spdy_read, spdy_write, spdy_free, send, arg };
	/* Our blocks are empty, so the smallest deflater that holds the dictionary will do. */
	if (inflateInit(&s->inflater) != Z_OK ||
	    deflateInit2(&s->deflater, Z_BEST_SPEED, Z_DEFLATED, 11, 1, Z_DEFAULT_STRATEGY) != Z_OK ||
	    use_dictionary(&s->deflater, deflateSetDictionary) != Z_OK)
		abort(); /* out of memory */
	return &s->codec;
}
