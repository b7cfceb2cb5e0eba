#include "nodeworker/plugin/grpc/rpc.h"

#include <ctype.h>
#include <stdlib.h>

#include "base/text.h"
#include "nodeworker/plugin/grpc/channel.h"
#include "podvisor/clock.h"

struct rpc_run {
	struct rpc *call;
	struct rpc_order order;
	const ProtobufCMethodDescriptor *method;
	struct channel channel;
	struct loop_timer deadline, delivery;
	struct buf request, received;
	char *status, *message;
	bool has_ended;
	struct err failure; /* ours; empty if there is none */
};

void rpc_cancel(struct rpc *call)
{
	struct rpc_run *run = TAKE(call->run);
	if (!run)
		return;
	channel_close(&run->channel);
	loop_timer_stop(&run->deadline);
	loop_timer_stop(&run->delivery);
	buf_free(&run->request);
	buf_free(&run->received);
	free(run->status);
	free(run->message);
	free(run);
}

static void explain_status(const struct rpc_run *run, struct err *e)
{
	static const char *const names[] = {
		"OK",       "Canceled",       "Unknown",          "InvalidArgument",   "DeadlineExceeded",
		"NotFound", "AlreadyExists",  "PermissionDenied", "ResourceExhausted", "FailedPrecondition",
		"Aborted",  "OutOfRange",     "Unimplemented",    "Internal",          "Unavailable",
		"DataLoss", "Unauthenticated"
	};
	int64_t code = -1;
	auto_buf struct buf text = { 0 };
	text_to_int(run->status, &code);
	for (const char *at = run->message; at && *at; at++) {
		char byte = *at;
		if (byte == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
			byte = (char)strtol((char[]){ at[1], at[2], '\0' }, NULL, 16);
			at += 2;
		}
		buf_add(&text, &byte, 1);
	}
	err_msg(e, -EIO, "rpc error: code = %s desc = %s",
		code >= 0 && code < (int64_t)COUNT(names) ? names[code] : "Unknown", buf_str(&text));
}

/* One message at a time, since the callback may end the call. */
static void deliver(void *arg)
{
	struct rpc_run *run = arg;
	struct rpc_order order = run->order;
	auto_json json *reply = NULL;
	struct err e;
	bool is_over = run->has_ended || *run->failure.text, is_stream = !order.timeout_ms;
	int r = is_stream || is_over ? codec_decode(run->method->output, &run->received, &reply, &e)
				     : -EAGAIN;
	if (r == -EAGAIN && !is_over)
		return;
	if (r == 0 && is_stream) {
		loop_timer_in(&run->delivery, 0, deliver, run);
		order.on_reply(order.arg, reply, NULL);
		return;
	}
	bool has_succeeded = text_equal(run->status, "0");
	if (run->status && !has_succeeded)
		explain_status(run, &e);
	else if (!has_succeeded && is_over)
		err_msg(&e, -EIO, "%s", *run->failure.text ? run->failure.text : "the call was reset");
	else if (is_stream && r == -EAGAIN)
		err_msg(&e, -EIO, "the stream has ended");
	err_wrap(&e, -EIO, "%s", order.method);
	has_succeeded &= r == 0;
	rpc_cancel(run->call);
	order.on_reply(order.arg, has_succeeded ? reply : NULL, has_succeeded ? NULL : e.text);
}

static void on_turn(void *arg)
{
	struct rpc_run *run = arg;
	if (run->channel.failure && !run->has_ended)
		err_msg(&run->failure, -EPIPE, "%s", run->channel.failure);
	if (run->channel.failure || run->has_ended)
		loop_io_close(&run->channel.io);
	deliver(run);
}

static void on_deadline(void *arg)
{
	struct rpc_run *run = arg;
	err_msg(&run->failure, -ETIMEDOUT, "no answer within %g s", (double)run->order.timeout_ms / 1000);
	deliver(run);
}

/* nghttp2's callbacks. */

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		     size_t name_len, const uint8_t *value, size_t len, uint8_t flags, void *arg)
{
	(void)session, (void)frame, (void)name_len, (void)len, (void)flags;
	struct rpc_run *run = arg;
	if (text_equal((const char *)name, "grpc-status"))
		str_set(&run->status, (const char *)value);
	if (text_equal((const char *)name, "grpc-message"))
		str_set(&run->message, (const char *)value);
	return 0;
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data, size_t len,
		   void *arg)
{
	(void)session, (void)flags, (void)stream;
	struct rpc_run *run = arg;
	if (run->received.len > 2 * (size_t)CODEC_MESSAGE_MAX)
		err_msg(&run->failure, -EMSGSIZE, "the answer is larger than 4 MiB");
	else
		buf_add(&run->received, data, len);
	return 0;
}

static int on_close(nghttp2_session *session, int32_t stream, uint32_t code, void *arg)
{
	(void)session, (void)stream, (void)code;
	((struct rpc_run *)arg)->has_ended = true;
	return 0;
}

static ssize_t read_request(nghttp2_session *session, int32_t stream, uint8_t *out, size_t most,
			    uint32_t *flags, nghttp2_data_source *source, void *arg)
{
	(void)session, (void)stream, (void)arg;
	return channel_read_body(source->ptr, out, most, flags);
}

static void submit(struct rpc_run *run, int fd)
{
	nghttp2_session_callbacks *callbacks;
	if (nghttp2_session_callbacks_new(&callbacks))
		abort();
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
	run->channel = (struct channel){ .on_turn = on_turn, .arg = run };
	if (nghttp2_session_client_new(&run->channel.session, callbacks, run))
		abort();
	nghttp2_session_callbacks_del(callbacks);
	channel_open(&run->channel, fd);

	auto_free char *path = xasprintf("/%s/%s", run->order.service->name, run->order.method);
	auto_free char *timeout = xasprintf("%lldm", (long long)run->order.timeout_ms);
	const nghttp2_nv headers[] = {
		CHANNEL_HEADER(":method", "POST"),
		CHANNEL_HEADER(":scheme", "http"),
		CHANNEL_HEADER(":path", path),
		CHANNEL_HEADER(":authority", "localhost"),
		CHANNEL_HEADER("content-type", "application/grpc"),
		CHANNEL_HEADER("te", "trailers"),
		CHANNEL_HEADER("grpc-timeout", timeout),
	};
	nghttp2_submit_request(run->channel.session, NULL, headers, COUNT(headers) - !run->order.timeout_ms,
			       &(nghttp2_data_provider){ { .ptr = &run->request }, read_request }, NULL);
}

void rpc_start(struct rpc *call, const struct rpc_order *order)
{
	rpc_cancel(call);
	struct rpc_run *run = xcalloc(1, sizeof(*run));
	*call = (struct rpc){ run, order->method, clock_ms() };
	run->call = call;
	run->order = *order;
	run->method = protobuf_c_service_descriptor_get_method_by_name(order->service, order->method);
	codec_encode(run->method->input, order->request, &run->request);
	int fd = channel_connect(order->socket);
	if (fd < 0) {
		err_set(&run->failure, fd, "connect to %s", order->socket);
		loop_timer_in(&run->delivery, 0, deliver, run);
		return;
	}
	submit(run, fd);
	if (order->timeout_ms)
		loop_timer_in(&run->deadline, order->timeout_ms, on_deadline, run);
}
