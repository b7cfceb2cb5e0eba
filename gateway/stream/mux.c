#include "gateway/stream/mux.h"

#include <assert.h>
#include <stdlib.h>

#include "base/log.h"
#include "gateway/stream/spdy.h"

#define SLICE (64 * 1024)
#define HEARTBEAT_MS 1000
/* So many answers are written to a caller that does not read, before it is no longer read either. */
#define MAX_UNREAD_ANSWERS 1024

struct mux {
	struct tunnel *tunnel; /* NULL once the caller has gone */
	struct codec *codec;
	const struct mux_handlers *handlers;
	void *arg;
	bool is_websocket, is_reading, is_paused, is_broken, is_closed;
	bool caller_must_hang_up;
	size_t holds, unread_answers, backlog;
	LIST_HEAD(, mux_waiter) waiters;
	struct loop_timer heartbeat;
};

static void send_bytes(void *arg, const void *data, size_t len)
{
	const struct mux *m = arg;
	tunnel_write(m->tunnel, data, len);
}

static void say(struct mux *m, const struct said *what)
{
	if (!m->tunnel)
		return;
	m->codec->write(m->codec, what);
	/* Python's client waits on its socket before each message, and misses one that TLS has read ahead. */
	if (m->is_websocket)
		tunnel_cut(m->tunnel);
}

/*
 * Only a write shows that the caller of a paused tunnel has gone. It must ask for no answer: Go's
 * client would stop reading while that waits behind its input.
 */
static void on_heartbeat(void *arg)
{
	struct mux *m = arg;
	if (mux_has_room(m))
		say(m, &(struct said){ .kind = SAID_HEARTBEAT });
	loop_timer_in(&m->heartbeat, HEARTBEAT_MS, on_heartbeat, m);
}

static bool is_held(const struct mux *m)
{
	return m->holds || m->unread_answers > MAX_UNREAD_ANSWERS;
}

static void resume_if_free(struct mux *m)
{
	if (!m->tunnel || !m->is_paused || is_held(m))
		return;
	m->is_paused = false;
	loop_timer_stop(&m->heartbeat);
	tunnel_resume(m->tunnel);
}

static void end_tunnel(struct mux *m)
{
	say(m, &(struct said){ .kind = m->is_broken ? SAID_FAULT : SAID_GOODBYE });
	if (m->tunnel)
		tunnel_finish(TAKE(m->tunnel));
	loop_timer_stop(&m->heartbeat);
}

static void hear(struct mux *m, const struct said *what)
{
	if (what->kind == SAID_OPEN || what->kind == SAID_PING)
		m->unread_answers += !mux_has_room(m);
	switch (what->kind) {
	case SAID_PING:
		say(m, what);
		break;
	case SAID_GOODBYE:
		end_tunnel(m);
		m->handlers->on_gone(m->arg, false);
		break;
	case SAID_FAULT:
		log_debug("ended a stream: %s", what->data);
		m->is_broken = true;
		m->handlers->on_fault(m->arg, what->data);
		assert(m->is_closed);
		break;
	default:
		m->handlers->on_said(m->arg, what);
	}
}

static bool listens(const struct mux *m)
{
	return m->tunnel && !m->is_closed;
}

static void free_if_over(struct mux *m)
{
	if (m->tunnel || m->is_reading)
		return;
	m->codec->free(m->codec);
	free(m);
}

/* A slice is read to its end, because a codec may have taken more of it than it has told. */
static size_t on_data(void *arg, const char *data, size_t len)
{
	struct mux *m = arg;
	struct unread in = { data, len };
	m->is_reading = true;
	while (in.len && listens(m) && !is_held(m)) {
		struct unread slice = unread_take(&in, SLICE);
		for (struct said what; listens(m) && m->codec->read(m->codec, &slice, &what);)
			hear(m, &what);
	}
	m->is_reading = false;
	if (m->is_closed) {
		free_if_over(m);
		return len;
	}
	if (in.len && m->tunnel) {
		m->is_paused = true;
		loop_timer_in(&m->heartbeat, HEARTBEAT_MS, on_heartbeat, m);
	}
	return len - in.len;
}

static void on_room(void *arg)
{
	struct mux *m = arg;
	m->unread_answers = 0;
	resume_if_free(m);
	for (struct mux_waiter *w; (w = LIST_FIRST(&m->waiters));) {
		loop_fn *fn = w->fn;
		mux_stop_waiting(w);
		fn(w->arg);
	}
}

static void on_closed(void *arg)
{
	struct mux *m = arg;
	m->tunnel = NULL;
	loop_timer_stop(&m->heartbeat);
	if (m->is_closed)
		free_if_over(m);
	else
		m->handlers->on_gone(m->arg, m->is_paused);
}

struct mux *mux_open(struct visit *v, const struct stream_protocol *protocol,
		     const struct mux_handlers *handlers, void *arg)
{
	static const struct tunnel_handlers tunnel_handlers = { on_data, on_room, on_closed };
	struct mux *m = xcalloc(1, sizeof(*m));
	*m = (struct mux){ .handlers = handlers, .arg = arg, .is_websocket = protocol->is_websocket };
	/*
	 * A proxy closes its other side with ours. Then the client's next ping draws a reset, which costs it
	 * what it has not yet read. SPDY clients hang up when they have read the goodbye.
	 */
	m->caller_must_hang_up = !m->is_websocket && visit_header(v, "X-Forwarded-For");
	m->codec =
		m->is_websocket ? websocket_new(protocol->dialect, send_bytes, m) : spdy_new(send_bytes, m);
	m->tunnel = visit_upgrade(v, m->is_websocket ? "websocket" : "SPDY/3.1", &tunnel_handlers, m);
	tunnel_cut(m->tunnel);
	return m;
}

void mux_close(struct mux *m)
{
	assert(!m->holds && !m->backlog && LIST_EMPTY(&m->waiters));
	m->is_closed = true;
	if (m->caller_must_hang_up && !m->is_broken) {
		say(m, &(struct said){ .kind = SAID_GOODBYE });
		m->unread_answers = 0;
		resume_if_free(m);
	} else {
		end_tunnel(m);
	}
	free_if_over(m);
}

void mux_say(struct mux *m, enum said_kind kind, uint32_t stream)
{
	say(m, &(struct said){ .kind = kind, .stream = stream });
}

void mux_write(struct mux *m, uint32_t stream, const void *data, size_t len)
{
	if (m->tunnel)
		tunnel_touch(m->tunnel);
	say(m, &(struct said){ SAID_DATA, stream, .data = data, .len = len });
}

bool mux_has_room(const struct mux *m)
{
	return m->tunnel && tunnel_has_room(m->tunnel);
}

void mux_wait(struct mux *m, struct mux_waiter *w, loop_fn *fn, void *arg)
{
	mux_stop_waiting(w);
	*w = (struct mux_waiter){ .fn = fn, .arg = arg };
	LIST_INSERT_HEAD(&m->waiters, w, entry);
}

void mux_stop_waiting(struct mux_waiter *w)
{
	if (TAKE(w->fn))
		LIST_REMOVE(w, entry);
}

void mux_hold(struct mux *m)
{
	m->holds++;
}

void mux_release(struct mux *m)
{
	m->holds--;
	resume_if_free(m);
}

size_t mux_count_backlog(struct mux *m, ssize_t change)
{
	return m->backlog += change;
}
