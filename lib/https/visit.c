#include "https/visit.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <event2/http.h>
#include <event2/http_struct.h>
#include <event2/keyvalq_struct.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "https/connection.h"
#include "https/tally.h"
#include "https/url.h"

#define ROOM (192 << 10)

struct visit {
	struct connection *connection;
	struct evhttp_request *request;
	struct loop_timer turn;
	json *segments, *parameters;
	loop_fn *on_gone, *on_room;
	void *arg;
	bool has_begun, was_full;
};

static void visit_free(struct visit *v)
{
	loop_timer_stop(&v->turn);
	json_release(&v->segments);
	json_release(&v->parameters);
	free(v);
}

static void on_closed(void *arg)
{
	struct visit *v = arg;
	if (v->on_gone)
		v->on_gone(v->arg);
	visit_free(v);
}

/* libevent would take such a body for the next request, and a proxy's callers would get its answer. */
static bool has_unread_body(const struct visit *v)
{
	const char *length = visit_header(v, "Content-Length");
	if (visit_header(v, "Transfer-Encoding"))
		return !v->request->chunked;
	return evhttp_request_get_command(v->request) == EVHTTP_REQ_HEAD && length &&
	       !text_equal(length, "0");
}

static void begin_serving(void *arg)
{
	struct visit *v = arg;
	const char *path = evhttp_uri_get_path(evhttp_request_get_evhttp_uri(v->request));
	struct err e;
	if (has_unread_body(v)) {
		visit_add_header(v, "Connection", "close");
		visit_refuse(v, 400, "the request has a body that cannot be read");
	} else if (url_split_path(path, v->segments, &e) < 0) {
		visit_refuse(v, 400, "%s", e.text);
	} else {
		visit_listener(v)->serve(v);
	}
}

void visit_open(struct evhttp_request *request)
{
	struct connection *c = connection_begin(request);
	if (!c)
		return;
	struct visit *v = xcalloc(1, sizeof(*v));
	*v = (struct visit){ c, request, .segments = json_new_array(), .parameters = json_new_object() };
	connection_on_closed(c, on_closed, v);
	/* libevent may have yet to note that "100 Continue" has left, and would take that for the answer. */
	loop_timer_in(&v->turn, 0, begin_serving, v);
}

/* The request. */

const char *visit_method(const struct visit *v)
{
	switch (evhttp_request_get_command(v->request)) {
	case EVHTTP_REQ_GET:
		return "GET";
	case EVHTTP_REQ_POST:
		return "POST";
	case EVHTTP_REQ_PUT:
		return "PUT";
	case EVHTTP_REQ_PATCH:
		return "PATCH";
	case EVHTTP_REQ_DELETE:
		return "DELETE";
	default:
		return "HEAD"; /* the listener lets no other through */
	}
}

const char *visit_segment(const struct visit *v, size_t index)
{
	return json_str(json_item(v->segments, index), "");
}

size_t visit_segment_count(const struct visit *v)
{
	return json_count(v->segments);
}

json *visit_parameters(const struct visit *v, const char *name)
{
	return json_key(v->parameters, name);
}

const char *visit_parameter(const struct visit *v, const char *name)
{
	return json_str(json_item(visit_parameters(v, name), 0), "");
}

const char *visit_header(const struct visit *v, const char *name)
{
	return evhttp_find_header(evhttp_request_get_input_headers(v->request), name);
}

json *visit_header_items(const struct visit *v, const char *name)
{
	json *items = json_new_array();
	for (const struct evkeyval *header = TAILQ_FIRST(evhttp_request_get_input_headers(v->request));
	     header; header = TAILQ_NEXT(header, next)) {
		auto_free char *copy = strcasecmp(header->key, name) == 0 ? xstrdup(header->value) : NULL;
		for (char *rest = copy; rest;) {
			auto_free char *item = text_trimmed(strsep(&rest, ","));
			if (*item)
				json_push_str(items, item);
		}
	}
	return items;
}

int visit_body_file(struct visit *v)
{
	struct evbuffer *body = evhttp_request_get_input_buffer(v->request);
	auto_close int fd = file_in_memory(NULL, 0);
	while (fd >= 0 && evbuffer_get_length(body))
		if (evbuffer_write(body, fd) < 0)
			return -errno;
	return fd >= 0 && lseek(fd, 0, SEEK_SET) < 0 ? -errno : TAKE_FD(fd);
}

int visit_socket(const struct visit *v)
{
	return bufferevent_getfd(connection_stream(v->connection));
}

const struct listener *visit_listener(const struct visit *v)
{
	return connection_listener(v->connection);
}

SSL *visit_session(const struct visit *v)
{
	return bufferevent_openssl_get_ssl(connection_stream(v->connection));
}

bool visit_welcome(struct visit *v)
{
	if (!connection_welcome(v->connection)) {
		visit_add_header(v, "Retry-After", "1");
		visit_refuse(v, 429, "too many connections are being served already");
		return false;
	}
	/* Not before, as a query takes a hundred times its size. */
	const char *query = evhttp_uri_get_query(evhttp_request_get_evhttp_uri(v->request));
	struct err e;
	int r = url_split_query(query, v->parameters, &e);
	if (r < 0)
		visit_refuse(v, 400, "%s", e.text);
	return r == 0;
}

void visit_on_gone(struct visit *v, loop_fn *fn, void *arg)
{
	v->on_gone = fn;
	v->arg = arg;
}

/* The answer. */

void visit_add_header(struct visit *v, const char *name, const char *value)
{
	evhttp_add_header(evhttp_request_get_output_headers(v->request), name, value);
}

/* Not the query, which may hold a command's secrets. */
static void note_answer(struct visit *v, int code, const char *content_type)
{
	tally.answers[code % TALLY_CODES]++;
	log_debug("%s %.200s from %s: %d", visit_method(v),
		  evhttp_uri_get_path(evhttp_request_get_evhttp_uri(v->request)),
		  connection_address(v->connection), code);
	if (!content_type)
		return;
	visit_add_header(v, "Content-Type", content_type);
	visit_add_header(v, "X-Content-Type-Options", "nosniff");
}

void visit_reply(struct visit *v, int code, const char *content_type, const char *body, size_t len)
{
	note_answer(v, code, content_type);
	if (evhttp_request_get_command(v->request) != EVHTTP_REQ_HEAD)
		evbuffer_add(evhttp_request_get_output_buffer(v->request), body, len);
	connection_answer(v->connection, code);
	visit_free(v);
}

void visit_refuse(struct visit *v, int code, const char *format, ...)
{
	if (v->has_begun) {
		visit_abort(v);
		return;
	}
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	auto_buf struct buf line = { 0 };
	text_printable(&line, text);
	visit_reply(v, code, "text/plain; charset=utf-8", buf_str(&line), line.len);
}

void visit_begin(struct visit *v, const char *content_type, loop_fn *on_room)
{
	note_answer(v, 200, content_type);
	v->on_room = on_room;
	v->has_begun = true;
	/* HTTP/1.0 has no chunks. To keep the connection, libevent would call the body empty. */
	struct evkeyvalq *asked = evhttp_request_get_input_headers(v->request);
	while ((v->request->major < 1 || v->request->minor < 1) && visit_header(v, "Connection"))
		evhttp_remove_header(asked, "Connection");
	evhttp_send_reply_start(v->request, 200, NULL);
}

static void on_written(struct evhttp_connection *http, void *arg)
{
	struct visit *v = arg;
	(void)http;
	if (TAKE_LEAVING(v->was_full, false))
		v->on_room(v->arg);
}

void visit_write(struct visit *v, const char *data, size_t len)
{
	struct evbuffer *chunk = evhttp_request_get_output_buffer(v->request);
	evbuffer_add(chunk, data, len);
	evhttp_send_reply_chunk_with_cb(v->request, chunk, on_written, v);
	v->was_full |= !visit_has_room(v);
}

bool visit_has_room(const struct visit *v)
{
	return !v->was_full &&
	       evbuffer_get_length(bufferevent_get_output(connection_stream(v->connection))) < ROOM;
}

void visit_end(struct visit *v)
{
	connection_end_answer(v->connection);
	visit_free(v);
}

void visit_abort(struct visit *v)
{
	connection_finish(v->connection);
	visit_free(v);
}

struct tunnel *visit_upgrade(struct visit *v, const char *protocol, const struct tunnel_handlers *handlers,
			     void *arg)
{
	note_answer(v, 101, NULL);
	visit_add_header(v, "Connection", "Upgrade");
	visit_add_header(v, "Upgrade", protocol);
	evhttp_send_reply_start(v->request, 101, "Switching Protocols");
	struct tunnel *tunnel = tunnel_open(v->connection, handlers, arg);
	visit_free(v);
	return tunnel;
}
