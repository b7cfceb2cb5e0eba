#include "https/connection.h"

#include <event2/buffer.h>
#include <event2/bufferevent_ssl.h>
#include <linux/sockios.h>
#include <malloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <sys/resource.h>

#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "https/engine.h"
#include "https/tally.h"
#include "proto/settings.h"

#define LINGER_MS SECONDS(5)
#define STRANGERS_MAX 512
#define GUESTS_MAX 1024

struct connection {
	char key[24];
	const struct listener *listener;
	struct bufferevent *stream;
	struct evhttp_connection *http;
	struct evhttp_request *request; /* until it is answered */
	struct evbuffer_cb_entry *meter;
	char *address;
	enum { IDLE, READING, SERVING, ANSWERING, TAKEN_OVER, FINISHING, CLOSING } state;
	size_t bytes, drains; /* of the request; libevent drains a line and its end apart */
	size_t held;          /* its share of all_held, until the answer */
	bool is_guest, is_certified, is_crowded_out, is_shut, was_heard;
	int64_t finish_ms;
	struct loop_timer timer;
	loop_fn *on_closed;
	void *arg;
};

struct tally tally;

static struct map strangers, guests; /* by key, the oldest first */
static struct connection *newcomer;
static size_t all_held;

static void key_of(const struct evhttp_connection *http, char key[static 24])
{
	snprintf(key, 24, "%p", (const void *)http);
}

/* How many of a kind may be open, if each is allotted so many descriptors. */
static size_t room_for(size_t most, size_t descriptors)
{
	struct rlimit limit = { .rlim_cur = RLIM_INFINITY };
	getrlimit(RLIMIT_NOFILE, &limit);
	return MIN(most, limit.rlim_cur / descriptors);
}

/* The ends. */

static void say_goodbye(const struct connection *c)
{
	if (bufferevent_openssl_get_ssl(c->stream))
		SSL_shutdown(bufferevent_openssl_get_ssl(c->stream));
}

/* Or the process would keep for ever what its largest crowd once took. */
static void give_back_memory(void *unused)
{
	(void)unused;
	malloc_trim(0);
}

static void on_freed(struct evhttp_connection *http, void *arg)
{
	static struct loop_timer tidying;
	struct connection *c = arg;
	(void)http;
	/* An answer of HTTP/1.0 ends so. A goodbye of the caller's that stays unread would reset TCP. */
	if (c->state == IDLE) {
		say_goodbye(c);
		recv(bufferevent_getfd(c->stream), (char[256]){ 0 }, 256, MSG_DONTWAIT);
	}
	tally.connections--;
	all_held -= c->held;
	map_take(c->is_guest ? &guests : &strangers, c->key);
	loop_timer_stop(&c->timer);
	if (c->meter)
		evbuffer_remove_cb_entry(bufferevent_get_input(c->stream), c->meter);
	if (c->on_closed)
		c->on_closed(c->arg);
	/* After a failure, libevent leaves an unanswered request to us. */
	if (c->request && !evhttp_request_get_connection(c->request))
		evhttp_request_free(c->request);
	free(c->address);
	free(c);
	if (!loop_timer_running(&tidying))
		loop_timer_in(&tidying, SECONDS(2), give_back_memory, NULL);
}

static void destroy(void *arg)
{
	const struct connection *c = arg;
	evhttp_connection_free(c->http);
}

static void drop(void *arg)
{
	tally.dropped++;
	destroy(arg);
}

struct bufferevent *connection_take_over(struct connection *c)
{
	if (c->meter)
		evbuffer_remove_cb_entry(bufferevent_get_input(c->stream), TAKE(c->meter));
	loop_timer_stop(&c->timer);
	bufferevent_setcb(c->stream, NULL, NULL, NULL, NULL);
	bufferevent_setwatermark(c->stream, EV_READ | EV_WRITE, 0, 0);
	c->state = TAKEN_OVER;
	c->on_closed = NULL;
	return c->stream;
}

void connection_close(struct connection *c)
{
	bufferevent_disable(connection_take_over(c), EV_READ | EV_WRITE);
	c->state = CLOSING;
	loop_timer_in(&c->timer, 0, destroy, c);
}

static void on_heard(struct bufferevent *stream, void *arg)
{
	struct connection *c = arg;
	struct evbuffer *input = bufferevent_get_input(stream);
	evbuffer_drain(input, evbuffer_get_length(input));
	c->was_heard = true;
}

static void on_flushed(struct bufferevent *stream, void *arg)
{
	struct connection *c = arg;
	if (evbuffer_get_length(bufferevent_get_output(stream)) || TAKE_LEAVING(c->is_shut, true))
		return;
	say_goodbye(c);
	shutdown(bufferevent_getfd(stream), SHUT_WR);
}

static void on_ended(struct bufferevent *stream, short what, void *arg)
{
	(void)stream;
	(void)what;
	connection_close(arg);
}

/* A guest may read slowly, and a ping of its own to a closed socket would cost it the rest. */
static void linger(void *arg)
{
	struct connection *c = arg;
	int unsent = 0;
	ioctl(bufferevent_getfd(c->stream), SIOCOUTQ, &unsent);
	bool is_busy = TAKE_LEAVING(c->was_heard, false) || unsent || !c->is_shut;
	bool is_overdue = settings.stream_idle_ms && clock_ms() - c->finish_ms > settings.stream_idle_ms;
	if (c->is_guest && is_busy && !is_overdue)
		loop_timer_in(&c->timer, LINGER_MS, linger, c);
	else
		destroy(c);
}

void connection_finish(struct connection *c)
{
	struct bufferevent *stream = connection_take_over(c);
	c->state = FINISHING;
	c->finish_ms = clock_ms();
	loop_timer_in(&c->timer, LINGER_MS, linger, c);
	bufferevent_setcb(stream, on_heard, on_flushed, on_ended, c);
	bufferevent_enable(stream, EV_READ | EV_WRITE);
	on_flushed(stream, c);
}

/* The size of requests. */

static bool is_too_large(struct connection *c)
{
	const struct listener_limits *limits = c->listener->limits;
	if (c->bytes > limits->request || c->drains > (size_t)2 * CONNECTION_LINES_MAX)
		return true;
	if (c->bytes <= CONNECTION_SMALL_MAX || c->is_guest || c->is_certified || !limits->is_certified)
		return false;
	c->is_certified = limits->is_certified(bufferevent_openssl_get_ssl(c->stream));
	return !c->is_certified;
}

static bool is_excessive(struct connection *c)
{
	return c->is_crowded_out || is_too_large(c);
}

static void refuse_excess(void *arg)
{
	struct connection *c = arg;
	if (c->state != READING) {
		drop(c);
		return;
	}
	tally.dropped++;
	evbuffer_add_printf(bufferevent_get_output(c->stream),
			    "HTTP/1.1 %s\r\nContent-Length: 0\r\nConnection: close\r\n\r\n",
			    c->is_crowded_out ? "429 Too Many Requests\r\nRetry-After: 1"
					      : "431 Request Header Fields Too Large");
	connection_finish(c);
}

/* One that is crowded out gives up its share at once, or all that are being read would follow it. */
static void hold(struct connection *c, size_t more)
{
	size_t most = c->listener->limits->together;
	c->held += more;
	all_held += more;
	c->is_crowded_out |= most && more && all_held > most && c->held > CONNECTION_SMALL_MAX;
	if (c->is_crowded_out)
		all_held -= TAKE_LEAVING(c->held, 0);
}

static void on_input(struct evbuffer *input, const struct evbuffer_cb_info *change, void *arg)
{
	struct connection *c = arg;
	(void)input;
	if (c->state == IDLE) {
		c->state = READING;
		loop_timer_in(&c->timer, CONNECTION_REQUEST_MS, drop, c);
	}
	c->bytes += change->n_added;
	hold(c, change->n_added);
	c->drains += change->n_deleted > 0;
	if (!is_excessive(c))
		return;
	/* A turn of the loop reads from every connection, but serves only one timer. */
	bufferevent_disable(c->stream, EV_READ);
	loop_timer_in(&c->timer, 0, refuse_excess, c);
}

/* Coming in. */

/* From the newcomer's own address if that is the crowd's. */
static void make_way(const char *address)
{
	struct connection *oldest = NULL;
	size_t count = 0;
	map_each(&strangers, struct connection, c)
		if (text_equal(c->address, address) && !count++)
			oldest = c;
	drop(count > map_count(&strangers) / 2 ? oldest : map_first(&strangers));
}

static void enrol(struct connection *c)
{
	char *address = NULL;
	ev_uint16_t port;
	evhttp_connection_get_peer(c->http, &address, &port);
	c->address = xstrdup(address);
	if (map_count(&strangers) >= room_for(STRANGERS_MAX, 4))
		make_way(address);
	key_of(c->http, c->key);
	map_put(&strangers, c->key, c);
	tally.connections++;
	evhttp_connection_set_closecb(c->http, on_freed, c);
	c->meter = evbuffer_add_cb(bufferevent_get_input(c->stream), on_input, c);
	loop_timer_in(&c->timer, CONNECTION_REQUEST_MS, drop, c);
}

/* libevent 2.1 shows a connection that has sent no request only as the argument of its stream's callbacks. */
static void meet_newcomer(evutil_socket_t fd, short what, void *unused)
{
	(void)fd;
	(void)what;
	(void)unused;
	struct connection *c = TAKE(newcomer);
	if (!c)
		return;
	void *http = NULL;
	bufferevent_getcb(c->stream, NULL, NULL, NULL, &http);
	bufferevent_decref(c->stream);
	c->http = http;
	if (http)
		enrol(c);
	else
		free(c);
}

struct bufferevent *connection_new(const struct listener *listener)
{
	meet_newcomer(-1, 0, NULL);
	SSL *session = listener->new_session ? listener->new_session(listener) : NULL;
	struct bufferevent *stream =
		session ? bufferevent_openssl_socket_new(engine_base(), -1, session,
							 BUFFEREVENT_SSL_ACCEPTING, BEV_OPT_CLOSE_ON_FREE)
			: bufferevent_socket_new(engine_base(), -1, BEV_OPT_CLOSE_ON_FREE);
	/* Given no stream, libevent would go on without TLS. */
	if (!stream || event_base_once(engine_base(), -1, EV_TIMEOUT, meet_newcomer, NULL, NULL) < 0)
		log_fatal("libevent is out of memory");
	bufferevent_incref(stream);
	newcomer = xcalloc(1, sizeof(*newcomer));
	*newcomer = (struct connection){ .listener = listener, .stream = stream, .state = READING };
	return stream;
}

/* Requests. */

struct connection *connection_begin(struct evhttp_request *request)
{
	char key[24];
	key_of(evhttp_request_get_connection(request), key);
	struct connection *c = map_get(&guests, key) ? map_get(&guests, key) : map_get(&strangers, key);
	if (is_excessive(c))
		return NULL;
	loop_timer_stop(&c->timer);
	c->state = SERVING;
	c->request = request;
	c->drains = 0;
	c->bytes = evbuffer_get_length(bufferevent_get_input(c->stream));
	return c;
}

static void on_answered(struct evhttp_request *request, void *arg)
{
	struct connection *c = arg;
	(void)request;
	c->state = IDLE;
	if (!is_excessive(c))
		loop_timer_in(&c->timer, CONNECTION_IDLE_MS, destroy, c);
}

static struct evhttp_request *conclude(struct connection *c)
{
	evhttp_request_set_on_complete_cb(c->request, on_answered, c);
	all_held -= TAKE_LEAVING(c->held, 0);
	c->state = ANSWERING;
	c->on_closed = NULL;
	if (!c->is_guest)
		loop_timer_in(&c->timer, CONNECTION_REQUEST_MS, drop, c);
	return TAKE(c->request);
}

/* In both, reading stops: libevent would take a caller who has only finished writing for gone. */

void connection_answer(struct connection *c, int code)
{
	struct evkeyvalq *headers = evhttp_request_get_output_headers(c->request);
	if (!c->is_guest && !evhttp_find_header(headers, "Connection"))
		evhttp_add_header(headers, "Connection", "close");
	evhttp_send_reply(conclude(c), code, NULL, NULL);
	bufferevent_disable(c->stream, EV_READ);
}

void connection_end_answer(struct connection *c)
{
	struct bufferevent *stream = c->stream;
	bufferevent_incref(stream);
	evhttp_send_reply_end(conclude(c)); /* under HTTP/1.0, this may free the connection */
	bufferevent_disable(stream, EV_READ);
	bufferevent_decref(stream);
}

bool connection_welcome(struct connection *c)
{
	if (c->is_guest)
		return true;
	size_t most = room_for(GUESTS_MAX, 12); /* a command takes seven */
	map_each(map_count(&guests) < most ? &(struct map){ 0 } : &guests, struct connection, guest)
		if (guest->state == IDLE && map_count(&guests) >= most)
			drop(guest);
	if (map_count(&guests) >= most)
		return false;
	map_put(&guests, c->key, map_take(&strangers, c->key));
	struct timeval stall = { .tv_sec = (settings.stream_idle_ms + 999) / 1000 };
	bufferevent_set_timeouts(c->stream, NULL, settings.stream_idle_ms ? &stall : NULL);
	return c->is_guest = true;
}

void connection_on_closed(struct connection *c, loop_fn *fn, void *arg)
{
	c->on_closed = fn;
	c->arg = arg;
}

struct bufferevent *connection_stream(const struct connection *c)
{
	return c->stream;
}

const struct listener *connection_listener(const struct connection *c)
{
	return c->listener;
}

const char *connection_address(const struct connection *c)
{
	return c->address;
}
