#include "gateway/stream/flow.h"

#include <event2/buffer.h>
#include <stdlib.h>
#include <unistd.h>

#include "podvisor/clock.h"

static bool must_wait(void)
{
	return errno == EAGAIN || errno == EINTR;
}

size_t inflow_backlog(const struct inflow *f)
{
	return f->backlog ? evbuffer_get_length(f->backlog) : 0;
}

static void drop_backlog(struct inflow *f)
{
	f->is_dropping = true;
	if (!f->backlog)
		return;
	mux_count_backlog(f->mux, -(ssize_t)inflow_backlog(f));
	evbuffer_free(TAKE(f->backlog));
}

static void write_backlog(struct inflow *f)
{
	int n = evbuffer_write(f->backlog, f->fd);
	if (n > 0) {
		mux_count_backlog(f->mux, -n);
		f->stalled_s = 0;
	} else if (!must_wait() || f->io.ready & EPOLLHUP) {
		/* A terminal that nobody has open fills up, and is reported for ever. */
		drop_backlog(f);
	}
}

static void on_writable(void *arg);
static void on_stall(void *arg);

/* Make the hold, the polling and the timers fit the backlog. */
static void settle(struct inflow *f)
{
	size_t backlog = inflow_backlog(f);
	bool must_hold = backlog > f->most || (backlog && mux_count_backlog(f->mux, 0) > FLOW_MAX_BACKLOG);
	if (must_hold && !f->is_holding) {
		mux_hold(f->mux);
		f->stalled_s = 0;
		if (f->on_stalled)
			loop_timer_in(&f->stall, SECONDS(1), on_stall, f);
	} else if (!must_hold && f->is_holding) {
		mux_release(f->mux);
		loop_timer_stop(&f->stall);
	}
	f->is_holding = must_hold;

	if (!backlog)
		loop_io_stop(&f->io);
	else if (f->is_started && !f->io.fn)
		loop_io_start(&f->io, f->fd, EPOLLOUT, on_writable, f);
	if (f->is_ending && f->is_started && !backlog && !TAKE_LEAVING(f->has_ended, true))
		loop_timer_in(&f->ending, 0, f->on_ended, f->arg);
}

static void on_writable(void *arg)
{
	write_backlog(arg);
	settle(arg);
}

/* A socket takes more long before it polls as writable. */
static void on_stall(void *arg)
{
	struct inflow *f = arg;
	/* While the caller does not read, the pod may be waiting for it. */
	f->stalled_s = mux_has_room(f->mux) ? f->stalled_s + 1 : 0;
	loop_timer_in(&f->stall, SECONDS(1), on_stall, f);
	if (f->is_started)
		on_writable(f);
	if (f->is_holding && f->stalled_s)
		f->on_stalled(f->arg, f->stalled_s);
}

void inflow_add(struct inflow *f, const char *data, size_t len)
{
	if (f->is_dropping || f->is_ending)
		return;
	ssize_t n = f->is_started && !inflow_backlog(f) ? write(f->fd, data, len) : 0;
	if (n < 0 && !must_wait()) {
		drop_backlog(f);
		return;
	}
	size_t written = n < 0 ? 0 : n;
	if (written == len)
		return;
	if (!f->backlog)
		f->backlog = evbuffer_new();
	if (!f->backlog || evbuffer_add(f->backlog, data + written, len - written) < 0)
		abort(); /* out of memory */
	mux_count_backlog(f->mux, len - written);
	settle(f);
}

void inflow_end(struct inflow *f)
{
	f->is_ending = true;
	settle(f);
}

void inflow_start(struct inflow *f, int fd)
{
	f->fd = fd;
	f->is_started = true;
	if (fd < 0)
		drop_backlog(f);
	settle(f);
}

void inflow_stop(struct inflow *f)
{
	f->has_ended = true;
	drop_backlog(f);
	settle(f);
	loop_timer_stop(&f->ending);
}

static void on_readable(void *arg);

static void go_on(void *arg)
{
	struct outflow *f = arg;
	if (f->is_draining)
		loop_timer_in(&f->soon, 0, on_readable, f);
	else
		loop_io_start(&f->io, f->fd, EPOLLIN, on_readable, f);
}

static void on_readable(void *arg)
{
	static char chunk[CODEC_MAX_DATA];
	struct outflow *f = arg;
	if (!mux_has_room(f->mux)) {
		loop_io_stop(&f->io);
		mux_wait(f->mux, &f->waiter, go_on, f);
		return;
	}
	ssize_t n = f->is_draining && f->sent >= f->drain_until ? 0 : read(f->fd, chunk, sizeof(chunk));
	if (n > 0) {
		f->sent += n;
		mux_write(f->mux, f->stream, chunk, n);
		if (f->is_draining)
			go_on(f);
	} else if (n == 0 || !must_wait() || f->is_draining) {
		int error = n == 0 || must_wait() ? 0 : -errno;
		outflow_stop(f);
		f->on_ended(f->arg, error);
	}
}

void outflow_start(struct outflow *f, int fd)
{
	f->fd = fd;
	f->is_running = true;
	go_on(f);
}

void outflow_drain(struct outflow *f, size_t most)
{
	if (!f->is_running)
		return;
	f->is_draining = true;
	f->drain_until = f->sent + most;
	loop_io_stop(&f->io);
	go_on(f);
}

void outflow_stop(struct outflow *f)
{
	f->is_running = false;
	loop_io_stop(&f->io);
	loop_timer_stop(&f->soon);
	mux_stop_waiting(&f->waiter);
}
