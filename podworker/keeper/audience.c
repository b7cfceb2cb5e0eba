#include "podworker/keeper/audience.h"

#include <fcntl.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <unistd.h>

#include "podvisor/clock.h"
#include "podworker/keeper/bell.h"
#include "podworker/keeper/pace.h"

#define REQUEST_LIMIT_MS SECONDS(5)

struct guest {
	struct venue *venue; /* NULL before its request, and after the container's end */
	struct loop_io connection;
	struct seat {
		int pipe;           /* -1 if it does not want this stream */
		struct buf waiting; /* for room in that */
		struct loop_io room;
	} seats[SPOOL_STREAMS];
	struct pace pace;
	struct loop_timer timer; /* runs while we wait for its request, or for room */
	LIST_ENTRY(guest) link;
};

static LIST_HEAD(, guest) guests;
static size_t guest_count;
static struct loop_io listener;
static const struct audience_handlers *handle;

static void pass_on(void *venue, int stream, const char *data, size_t len);

static void adjust_output(struct venue *venue)
{
	bool any = false, any_is_behind = false;
	for (const struct guest *g = LIST_FIRST(&guests); g; g = LIST_NEXT(g, link)) {
		any |= g->venue == venue;
		any_is_behind |= g->venue == venue && loop_timer_running(&g->timer);
	}
	output_tap(&venue->output, any ? pass_on : NULL, venue);
	output_pause(&venue->output, any_is_behind);
}

static void remove_guest(struct guest *g)
{
	LIST_REMOVE(g, link);
	guest_count--;
	for (int i = 0; i < SPOOL_STREAMS; i++) {
		loop_io_stop(&g->seats[i].room);
		close_if_open(&g->seats[i].pipe);
		buf_free(&g->seats[i].waiting);
	}
	loop_io_close(&g->connection);
	loop_timer_stop(&g->timer);
	if (g->venue)
		adjust_output(g->venue);
	free_and_clear(&g);
	handle->on_calm();
}

static void send_away(struct guest *g, const char *why)
{
	ends_send_error(g->connection.fd, why);
	remove_guest(g);
}

static void serve(void *arg);

/* Returns how much the pipe has taken. */
static size_t fill_pipe(struct guest *g, struct seat *seat)
{
	ssize_t len = seat->waiting.len ? write(seat->pipe, seat->waiting.data, seat->waiting.len) : 0;
	if (len < 0 && errno != EAGAIN) /* it has stopped listening */
		len = (ssize_t)seat->waiting.len;
	if (len > 0)
		buf_consume(&seat->waiting, (size_t)len);
	if (!seat->waiting.len)
		loop_io_stop(&seat->room);
	else if (!seat->room.fn)
		loop_io_start(&seat->room, seat->pipe, EPOLLOUT, serve, g);
	return len > 0 ? (size_t)len : 0;
}

static void serve(void *arg)
{
	struct guest *g = arg;
	size_t taken = fill_pipe(g, &g->seats[0]) + fill_pipe(g, &g->seats[1]);
	bool was_behind = g->pace.since_ms, is_behind = g->seats[0].waiting.len || g->seats[1].waiting.len;
	int64_t patience_ms = pace_note(&g->pace, clock_ms(), taken, is_behind);
	if (is_behind && !patience_ms) {
		send_away(g, "detached: the container's output was not read fast enough");
		return;
	}
	if (!is_behind && !g->venue) {
		ends_send_exit(g->connection.fd, 0);
		remove_guest(g);
		return;
	}
	if (is_behind)
		loop_timer_in(&g->timer, patience_ms, serve, g);
	else
		loop_timer_stop(&g->timer);
	if (g->venue && is_behind != was_behind)
		adjust_output(g->venue);
	if (was_behind && !is_behind)
		handle->on_calm();
}

static void pass_on(void *venue, int stream, const char *data, size_t len)
{
	for (struct guest *g = LIST_FIRST(&guests), *next; g; g = next) {
		next = LIST_NEXT(g, link);
		if (g->venue != venue || g->seats[stream].pipe < 0)
			continue;
		buf_add(&g->seats[stream].waiting, data, len);
		serve(g);
	}
}

/* The request is an id, a space and letters. */
static int admit(struct guest *g, char *request, struct err *e)
{
	struct venue *venue = handle->find(strsep(&request, " "));
	if (!venue || !request)
		return err_msg(e, -ESRCH, "the container is not running");
	auto_ends struct ends ends = NO_ENDS;
	int r = 0;
	if (strchr(request, 'o'))
		r = ends_pipe(END_OUT, &ends.fds[END_OUT], &g->seats[0].pipe, e);
	if (r == 0 && strchr(request, 'e') && !venue->inlet.has_tty)
		r = ends_pipe(END_ERR, &ends.fds[END_ERR], &g->seats[1].pipe, e);
	r = r < 0 ? r : inlet_share(&venue->inlet, strchr(request, 'i'), &ends, e);
	if (r < 0)
		return r;
	r = ends_send(g->connection.fd, &ends);
	if (r < 0)
		return err_set(e, r, "hand the streams over");
	for (int i = 0; i < SPOOL_STREAMS; i++)
		if (g->seats[i].pipe >= 0)
			fcntl(g->seats[i].pipe, F_SETFL, O_NONBLOCK);
	g->venue = venue;
	return 0;
}

/* A guest says nothing after its request. */
static void on_hang_up(void *guest)
{
	remove_guest(guest);
}

static void seat_guest(struct guest *g)
{
	loop_timer_stop(&g->timer);
	loop_io_start(&g->connection, g->connection.fd, EPOLLRDHUP, on_hang_up, g);
	adjust_output(g->venue);
}

static void on_request(void *arg)
{
	struct guest *g = arg;
	char request[2 * KEEPER_ID_LEN] = "";
	struct err e;
	if (recv(g->connection.fd, request, sizeof(request) - 1, MSG_DONTWAIT) <= 0) {
		remove_guest(g);
	} else if (admit(g, request, &e) < 0) {
		send_away(g, e.text);
	} else {
		seat_guest(g);
		handle->on_calm();
	}
}

static struct guest *add_guest(int connection)
{
	struct guest *g = xcalloc(1, sizeof(*g));
	g->seats[0].pipe = g->seats[1].pipe = -1;
	LIST_INSERT_HEAD(&guests, g, link);
	guest_count++;
	loop_io_start(&g->connection, connection, EPOLLIN, on_request, g);
	loop_timer_in(&g->timer, REQUEST_LIMIT_MS, on_request, g);
	return g;
}

static void on_caller(void *unused)
{
	(void)unused;
	auto_close int fd = bell_accept(listener.fd);
	if (fd >= 0 && guest_count >= AUDIENCE_MAX)
		ends_send_error(fd, "too many are attached to this pod");
	else if (fd >= 0)
		add_guest(TAKE_FD(fd));
}

int audience_start(int pod_dirfd, const struct audience_handlers *handlers, struct err *e)
{
	handle = handlers;
	int fd = parcel_take("", "listener", 0);
	if (fd < 0 && (fd = ends_listen(pod_dirfd, KEEPER_ATTACH_SOCKET, SOCK_SEQPACKET)) < 0)
		return err_set(e, fd, "listen on " KEEPER_ATTACH_SOCKET);
	loop_io_start(&listener, fd, EPOLLIN, on_caller, NULL);
	return 0;
}

void audience_resume(struct venue *venue)
{
	for (int number = 0; number < AUDIENCE_MAX; number++) {
		int connection = parcel_take(venue->inlet.id, "guest", number);
		if (connection < 0)
			continue;
		struct guest *g = add_guest(connection);
		for (int i = 0; i < SPOOL_STREAMS; i++)
			g->seats[i].pipe = parcel_take(venue->inlet.id, keeper_streams[i], number);
		g->venue = venue;
		seat_guest(g);
	}
}

void audience_dismiss(const struct venue *venue)
{
	for (struct guest *g = LIST_FIRST(&guests), *next; g; g = next) {
		next = LIST_NEXT(g, link);
		if (g->venue != venue)
			continue;
		g->venue = NULL;
		serve(g);
	}
}

bool audience_any(void)
{
	return guest_count;
}

bool audience_is_settled(void)
{
	for (const struct guest *g = LIST_FIRST(&guests); g; g = LIST_NEXT(g, link))
		if (!g->venue || loop_timer_running(&g->timer))
			return false;
	return true;
}

void audience_each_fd(parcel_fn *visit, void *arg)
{
	if (listener.fn)
		visit(listener.fd, &(struct parcel_name){ "", "listener", 0 }, arg);
	int number = 0;
	for (const struct guest *g = LIST_FIRST(&guests); g; g = LIST_NEXT(g, link), number++) {
		const char *id = g->venue->inlet.id;
		visit(g->connection.fd, &(struct parcel_name){ id, "guest", number }, arg);
		for (int i = 0; i < SPOOL_STREAMS; i++)
			if (g->seats[i].pipe >= 0)
				visit(g->seats[i].pipe,
				      &(struct parcel_name){ id, keeper_streams[i], number }, arg);
	}
}
