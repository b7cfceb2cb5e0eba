#include "https/tunnel.h"

#include <event2/buffer.h>
#include <stdlib.h>

#include "https/connection.h"
#include "https/tally.h"
#include "proto/settings.h"

#define ROOM (192 << 10)
#define ROOM_AGAIN (64 << 10)
#define PIECES_MAX 256 /* each takes a kilobyte at least */

struct tunnel {
	struct connection *connection; /* NULL once it has ended */
	struct bufferevent *stream;
	const struct tunnel_handlers *handlers;
	void *arg;
	bool is_paused, is_offering, is_cut;
	int64_t touched_ms;
	struct loop_timer resumption, idleness;
};

static void tunnel_free(struct tunnel *t)
{
	tally.tunnels--;
	loop_timer_stop(&t->resumption);
	loop_timer_stop(&t->idleness);
	t->connection = NULL;
	if (!t->is_offering)
		free(t);
}

static void on_closed(void *arg)
{
	struct tunnel *t = arg;
	t->handlers->on_closed(t->arg);
	tunnel_free(t);
}

static void close_and_tell(struct tunnel *t)
{
	connection_close(t->connection);
	on_closed(t);
}

/* Pausing by a watermark would strand what OpenSSL has already decrypted. */
static void offer(void *arg)
{
	struct tunnel *t = arg;
	struct evbuffer *input = bufferevent_get_input(t->stream);
	t->is_offering = true;
	for (size_t len; t->connection && !t->is_paused && (len = evbuffer_get_contiguous_space(input));) {
		size_t taken =
			t->handlers->on_data(t->arg, (char *)evbuffer_pullup(input, (ssize_t)len), len);
		evbuffer_drain(input, taken);
		t->is_paused = taken < len;
	}
	t->is_offering = false;
	if (!t->connection)
		free(t);
	else if (t->is_paused)
		bufferevent_disable(t->stream, EV_READ);
	else if (!(bufferevent_get_enabled(t->stream) & EV_READ))
		bufferevent_enable(t->stream, EV_READ);
}

static void resume(void *arg)
{
	struct tunnel *t = arg;
	tunnel_touch(t);
	t->is_paused = false;
	offer(t);
}

void tunnel_resume(struct tunnel *t)
{
	if (t->is_paused || t->is_offering)
		loop_timer_in(&t->resumption, 0, resume, t);
}

static void on_readable(struct bufferevent *stream, void *arg)
{
	(void)stream;
	tunnel_touch(arg);
	offer(arg);
}

static void on_written(struct bufferevent *stream, void *arg)
{
	const struct tunnel *t = arg;
	(void)stream;
	if (tunnel_has_room(t))
		t->handlers->on_room(t->arg);
}

static void on_event(struct bufferevent *stream, short what, void *arg)
{
	(void)stream;
	(void)what;
	close_and_tell(arg);
}

static void check_idleness(void *arg)
{
	struct tunnel *t = arg;
	if (t->is_paused)
		tunnel_touch(t);
	if (clock_ms() - t->touched_ms >= settings.stream_idle_ms)
		close_and_tell(t);
	else
		loop_timer_at(&t->idleness, t->touched_ms + settings.stream_idle_ms, check_idleness, t);
}

struct tunnel *tunnel_open(struct connection *c, const struct tunnel_handlers *handlers, void *arg)
{
	struct tunnel *t = xcalloc(1, sizeof(*t));
	*t = (struct tunnel){ .connection = c,
			      .stream = connection_take_over(c),
			      .handlers = handlers,
			      .arg = arg,
			      .is_paused = true,
			      .touched_ms = clock_ms() };
	tally.tunnels++;
	connection_on_closed(c, on_closed, t);
	bufferevent_setcb(t->stream, on_readable, on_written, on_event, t);
	bufferevent_setwatermark(t->stream, EV_WRITE, ROOM_AGAIN, 0);
	bufferevent_enable(t->stream, EV_WRITE);
	tunnel_resume(t); /* something may have come with the request */
	if (settings.stream_idle_ms)
		loop_timer_in(&t->idleness, settings.stream_idle_ms, check_idleness, t);
	return t;
}

/* libevent makes records of each piece of a buffer apart, and does not join the pieces of two buffers. */
void tunnel_write(struct tunnel *t, const void *data, size_t len)
{
	struct evbuffer *apart = len && TAKE_LEAVING(t->is_cut, false) ? evbuffer_new() : NULL;
	if (!apart) {
		bufferevent_write(t->stream, data, len);
		return;
	}
	evbuffer_add(apart, data, len);
	bufferevent_write_buffer(t->stream, apart);
	evbuffer_free(apart);
}

void tunnel_cut(struct tunnel *t)
{
	t->is_cut = true;
}

bool tunnel_has_room(const struct tunnel *t)
{
	struct evbuffer *output = bufferevent_get_output(t->stream);
	return evbuffer_get_length(output) < ROOM && evbuffer_peek(output, -1, NULL, NULL, 0) < PIECES_MAX;
}

void tunnel_touch(struct tunnel *t)
{
	t->touched_ms = clock_ms();
}

void tunnel_finish(struct tunnel *t)
{
	connection_finish(t->connection);
	tunnel_free(t);
}
