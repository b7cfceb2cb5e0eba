#include "nodeworker/plugin/grpc/desk.h"

#include <stdlib.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/text.h"
#include "nodeworker/plugin/grpc/channel.h"
#include "podvisor/clock.h"

#define CALLERS_MAX 32
#define VISIT_MS SECONDS(30)
#define REQUEST_MAX (64 << 10)
#define STATUS_OK "0"
#define STATUS_INVALID "3"
#define STATUS_UNIMPLEMENTED "12"

struct query {
	bool is_known;
	struct buf request, reply;
	LIST_ENTRY(query) link;
};

struct caller {
	struct desk *desk;
	struct channel channel;
	struct loop_timer deadline;
	LIST_HEAD(, query) queries;
};

static void query_free(struct query *query)
{
	buf_free(&query->request);
	buf_free(&query->reply);
	free(query);
}

static void hang_up(void *arg)
{
	struct caller *caller = arg;
	channel_close(&caller->channel);
	loop_timer_stop(&caller->deadline);
	for (struct query *query = LIST_FIRST(&caller->queries), *next; query; query = next) {
		next = LIST_NEXT(query, link);
		query_free(query);
	}
	caller->desk->callers--;
	free(caller);
}

static void on_turn(void *arg)
{
	if (((struct caller *)arg)->channel.failure)
		hang_up(arg);
}

static ssize_t read_reply(nghttp2_session *session, int32_t stream, uint8_t *out, size_t most,
			  uint32_t *flags, nghttp2_data_source *source, void *arg)
{
	(void)arg;
	ssize_t len = channel_read_body(source->ptr, out, most, flags);
	if (*flags & NGHTTP2_DATA_FLAG_EOF) {
		*flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
		nghttp2_submit_trailer(session, stream, &CHANNEL_HEADER("grpc-status", STATUS_OK), 1);
	}
	return len;
}

static void answer(struct caller *caller, int32_t stream, struct query *query)
{
	const ProtobufCMethodDescriptor *method = caller->desk->service->methods;
	auto_json json *request = NULL;
	auto_buf struct buf message = { 0 };
	struct err e = { "no such method" };
	int r = query->is_known ? codec_decode(method->input, &query->request, &request, &e) : -ENOSYS;
	r = r < 0 ? r : caller->desk->serve(request, &e);
	text_url_escape(&message, e.text);
	codec_encode(method->output, NULL, &query->reply);
	const char *status = query->is_known ? STATUS_INVALID : STATUS_UNIMPLEMENTED;
	const nghttp2_nv headers[] = { CHANNEL_HEADER(":status", "200"),
				       CHANNEL_HEADER("content-type", "application/grpc"),
				       CHANNEL_HEADER("grpc-status", status),
				       CHANNEL_HEADER("grpc-message", buf_str(&message)) };
	nghttp2_submit_response(caller->channel.session, stream, headers, r < 0 ? COUNT(headers) : 2,
				r < 0 ? NULL
				      : &(nghttp2_data_provider){ { .ptr = &query->reply }, read_reply });
}

/* nghttp2's callbacks. */

static int on_header(nghttp2_session *session, const nghttp2_frame *frame, const uint8_t *name,
		     size_t name_len, const uint8_t *value, size_t len, uint8_t flags, void *arg)
{
	(void)name_len, (void)len, (void)flags;
	struct caller *caller = arg;
	if (!text_equal((const char *)name, ":path") ||
	    nghttp2_session_get_stream_user_data(session, frame->hd.stream_id))
		return 0;
	const ProtobufCServiceDescriptor *service = caller->desk->service;
	auto_free char *path = xasprintf("/%s/%s", service->name, caller->desk->method);
	struct query *query = xcalloc(1, sizeof(*query));
	query->is_known = text_equal((const char *)value, path);
	LIST_INSERT_HEAD(&caller->queries, query, link);
	return nghttp2_session_set_stream_user_data(session, frame->hd.stream_id, query);
}

static int on_data(nghttp2_session *session, uint8_t flags, int32_t stream, const uint8_t *data, size_t len,
		   void *arg)
{
	(void)flags, (void)arg;
	struct query *query = nghttp2_session_get_stream_user_data(session, stream);
	if (query && query->request.len < REQUEST_MAX)
		buf_add(&query->request, data, len);
	return 0;
}

static int on_frame(nghttp2_session *session, const nghttp2_frame *frame, void *arg)
{
	struct query *query = nghttp2_session_get_stream_user_data(session, frame->hd.stream_id);
	if (query && (frame->hd.type == NGHTTP2_DATA || frame->hd.type == NGHTTP2_HEADERS) &&
	    frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
		answer(arg, frame->hd.stream_id, query);
	return 0;
}

static int on_close(nghttp2_session *session, int32_t stream, uint32_t code, void *arg)
{
	(void)code, (void)arg;
	struct query *query = nghttp2_session_get_stream_user_data(session, stream);
	if (query) {
		LIST_REMOVE(query, link);
		query_free(query);
	}
	return 0;
}

static void on_caller(void *arg)
{
	struct desk *desk = arg;
	auto_close int fd = accept4(desk->io.fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	nghttp2_session_callbacks *callbacks;
	if (fd < 0 || desk->callers >= CALLERS_MAX || nghttp2_session_callbacks_new(&callbacks))
		return;
	nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
	nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data);
	nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
	nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_close);
	struct caller *caller = xcalloc(1, sizeof(*caller));
	*caller = (struct caller){ .desk = desk, .channel = { .on_turn = on_turn, .arg = caller } };
	if (nghttp2_session_server_new(&caller->channel.session, callbacks, caller))
		abort();
	nghttp2_session_callbacks_del(callbacks);
	desk->callers++;
	channel_open(&caller->channel, TAKE_FD(fd));
	loop_timer_in(&caller->deadline, VISIT_MS, hang_up, caller);
}

int desk_open(struct desk *desk, const char *dir, const char *name, struct err *e)
{
	loop_io_close(&desk->io);
	int r = file_make_dirs(AT_FDCWD, dir, 0750, e);
	int fd = r < 0 ? r : channel_listen(dir, name);
	if (fd < 0)
		return r < 0 ? r : err_set(e, fd, "listen on %s/%s", dir, name);
	loop_io_start(&desk->io, fd, EPOLLIN, on_caller, desk);
	return 0;
}
