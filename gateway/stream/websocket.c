/* wslay's frame layer does the framing. Its event layer would hold and copy whole messages. */
#include "gateway/stream/websocket.h"

#include <arpa/inet.h>
#include <openssl/evp.h>
#include <stdlib.h>
#include <string.h>
#include <wslay/wslay.h>

#include "base/text.h"

#define CLOSING_STREAM 255

struct websocket {
	struct codec codec;
	enum websocket_dialect dialect;
	wslay_frame_context_ptr frames;
	struct unread *in; /* during a read */
	uint64_t frame_read;
	bool in_message, has_stream;
	uint8_t stream;
	struct buf data;    /* to tell: wslay yields 4 KiB at a time, which is too little for a write */
	struct buf control; /* the control frame so far */
	char held[5];       /* a group of base64, or the stream to close */
	size_t held_len;
	bool is_complete; /* the message: tell its data before another begins */
	bool has_next;    /* `next` is told after the data */
	struct said next;
};

static void tell_next(struct websocket *w, struct said what)
{
	w->next = what;
	w->has_next = true;
}

static void fault(struct websocket *w, const char *why)
{
	tell_next(w, (struct said){ .kind = SAID_FAULT, .data = why });
}

/* Group by group, so that padding means the same wherever the input is split. */
static void decode_held(struct websocket *w)
{
	size_t len = TAKE_LEAVING(w->held_len, 0);
	w->held[len] = '\0';
	if (strlen(w->held) != len || text_base64_decode(&w->data, w->held) < 0)
		fault(w, "WebSocket message is not base64");
}

static void read_base64(struct websocket *w, struct unread part)
{
	for (size_t i = 0; i < part.len && !w->has_next; i++) {
		if (part.data[i] != '\r' && part.data[i] != '\n')
			w->held[w->held_len++] = part.data[i];
		if (w->held_len == 4)
			decode_held(w);
	}
}

static bool is_closing(const struct websocket *w)
{
	return w->dialect == WEBSOCKET_CLOSING && w->has_stream && w->stream == CLOSING_STREAM;
}

static void read_message_part(struct websocket *w, struct unread part)
{
	if (!w->has_stream && part.len) {
		w->stream = *unread_take(&part, 1).data - (w->dialect == WEBSOCKET_BASE64 ? '0' : 0);
		w->has_stream = true;
	}
	if (w->dialect == WEBSOCKET_BASE64)
		read_base64(w, part);
	else if (!is_closing(w))
		buf_add(&w->data, part.data, part.len);
	else if (w->held_len + part.len > 1)
		fault(w, "WebSocket close signal must name one stream");
	else if (part.len)
		w->held[w->held_len++] = *part.data;
}

static void end_message(struct websocket *w)
{
	if (w->dialect == WEBSOCKET_BASE64)
		decode_held(w);
	else if (is_closing(w) && !w->held_len)
		fault(w, "WebSocket close signal must name one stream");
	else if (is_closing(w))
		tell_next(w, (struct said){ .kind = SAID_END, .stream = (uint8_t)w->held[0] });
	w->in_message = w->has_stream = false;
	w->held_len = 0;
	w->is_complete = true;
}

static void end_control(struct websocket *w, unsigned opcode)
{
	if (opcode == WSLAY_PING)
		tell_next(w, (struct said){ SAID_PING, .data = w->control.data, .len = w->control.len });
	else if (opcode == WSLAY_CONNECTION_CLOSE)
		tell_next(w, (struct said){ .kind = SAID_GOODBYE });
	w->control.len = 0;
}

/* Returns what is wrong with a frame that begins, or NULL. */
static const char *begin_frame(struct websocket *w, const struct wslay_frame_iocb *frame)
{
	if (!frame->mask || frame->rsv)
		return "WebSocket frame is not masked, or has a reserved bit";
	switch (frame->opcode) {
	case WSLAY_CONTINUATION_FRAME:
		return w->in_message ? NULL : "WebSocket frame continues no message";
	case WSLAY_TEXT_FRAME:
	case WSLAY_BINARY_FRAME:
		return TAKE_LEAVING(w->in_message, true) ? "WebSocket message begins within another" : NULL;
	case WSLAY_CONNECTION_CLOSE:
	case WSLAY_PING:
	case WSLAY_PONG:
		return NULL;
	default:
		return "WebSocket frame has an unknown opcode";
	}
}

static void read_frame_part(struct websocket *w, const struct wslay_frame_iocb *frame)
{
	const char *why = w->frame_read ? NULL : begin_frame(w, frame);
	if (why) {
		fault(w, why);
		return;
	}
	w->frame_read += frame->data_length;
	if (w->frame_read == frame->payload_length)
		w->frame_read = 0;
	if (wslay_is_ctrl_frame(frame->opcode)) {
		buf_add(&w->control, frame->data, frame->data_length);
		if (!w->frame_read)
			end_control(w, frame->opcode);
		return;
	}
	read_message_part(w, (struct unread){ (const char *)frame->data, frame->data_length });
	if (!w->frame_read && frame->fin && !w->has_next)
		end_message(w);
}

static bool has_enough(const struct websocket *w)
{
	return w->has_next || (w->is_complete && w->data.len) || w->data.len >= CODEC_MAX_DATA;
}

static bool websocket_read(struct codec *c, struct unread *in, struct said *out)
{
	struct websocket *w = (struct websocket *)c;
	w->in = in;
	w->data.len = 0;
	while (!has_enough(w)) {
		struct wslay_frame_iocb frame;
		w->is_complete = false;
		ssize_t r = wslay_frame_recv(w->frames, &frame);
		if (r >= 0)
			read_frame_part(w, &frame);
		else if (r != WSLAY_ERR_WANT_READ)
			fault(w, "malformed WebSocket frame");
		else if (!in->len)
			break;
	}
	if (w->data.len) {
		*out = (struct said){ SAID_DATA, w->stream, .data = w->data.data, .len = w->data.len };
		return true;
	}
	*out = w->next;
	return TAKE_LEAVING(w->has_next, false);
}

static ssize_t give_bytes(uint8_t *into, size_t most, int flags, void *arg)
{
	(void)flags;
	const struct websocket *w = arg;
	struct unread part = unread_take(w->in, most);
	if (!part.len)
		return -1;
	memcpy(into, part.data, part.len);
	return part.len;
}

static ssize_t take_bytes(const uint8_t *data, size_t len, int flags, void *arg)
{
	(void)flags;
	const struct websocket *w = arg;
	w->codec.send(w->codec.arg, data, len);
	return len;
}

/* A part of a frame with `total` bytes. */
static void send_part(struct websocket *w, unsigned opcode, size_t total, const void *data, size_t len)
{
	struct wslay_frame_iocb frame = {
		.fin = 1, .opcode = opcode, .payload_length = total, .data = data, .data_length = len
	};
	wslay_frame_send(w->frames, &frame);
}

static void send_data(struct websocket *w, const struct said *what)
{
	if (w->dialect == WEBSOCKET_BASE64) {
		auto_free unsigned char *text = xcalloc(what->len / 3 + 2, 4);
		text[0] = '0' + what->stream;
		size_t len = 1 + EVP_EncodeBlock(text + 1, (const unsigned char *)what->data, what->len);
		send_part(w, WSLAY_TEXT_FRAME, len, text, len);
		return;
	}
	send_part(w, WSLAY_BINARY_FRAME, 1 + what->len, &(uint8_t){ what->stream }, 1);
	if (what->len)
		send_part(w, WSLAY_BINARY_FRAME, 1 + what->len, what->data, what->len);
}

static void websocket_write(struct codec *c, const struct said *what)
{
	struct websocket *w = (struct websocket *)c;
	switch (what->kind) {
	case SAID_DATA:
		send_data(w, what);
		break;
	case SAID_PING:
	case SAID_HEARTBEAT:
		send_part(w, WSLAY_PONG, what->len, what->data, what->len);
		break;
	case SAID_GOODBYE:
	case SAID_FAULT: {
		uint16_t code =
			what->kind == SAID_FAULT ? WSLAY_CODE_PROTOCOL_ERROR : WSLAY_CODE_NORMAL_CLOSURE;
		send_part(w, WSLAY_CONNECTION_CLOSE, 2, &(uint16_t){ htons(code) }, 2);
		break;
	}
	case SAID_OPEN:
	case SAID_END:
	case SAID_RESET:
		break;
	}
}

static void websocket_free(struct codec *c)
{
	struct websocket *w = (struct websocket *)c;
	wslay_frame_context_free(w->frames);
	buf_free(&w->data);
	buf_free(&w->control);
	free(w);
}

struct codec *websocket_new(enum websocket_dialect dialect, codec_send_fn *send, void *arg)
{
	static const struct wslay_frame_callbacks callbacks = { take_bytes, give_bytes, NULL };
	struct websocket *w = xcalloc(1, sizeof(*w));
	w->codec = (struct codec){ websocket_read, websocket_write, websocket_free, send, arg };
	w->dialect = dialect;
	if (wslay_frame_context_init(&w->frames, &callbacks, w) != 0)
		abort(); /* out of memory */
	return &w->codec;
}
