#include "podworker/relay.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

/* Returns false at the end. */
static bool fill(struct relay *r)
{
	ssize_t len = read(r->from, r->data, r->is_last ? MIN(r->left, sizeof(r->data)) : sizeof(r->data));
	r->len = (size_t)MAX(len, 0);
	r->done = 0;
	r->left -= MIN(r->left, r->len);
	return len > 0 || (len < 0 && errno == EAGAIN && !r->is_last);
}

static void move(void *arg)
{
	struct relay *r = arg;
	if (r->done == r->len && !fill(r)) {
		relay_stop(r);
		r->on_ended(r);
		return;
	}
	ssize_t len = write(r->to, r->data + r->done, r->len - r->done);
	r->done = len < 0 && errno != EAGAIN ? r->len : r->done + (size_t)MAX(len, 0);
	int awaited = r->done < r->len || r->is_last ? r->to : r->from;
	if (r->io.fd != awaited)
		loop_io_start(&r->io, awaited, awaited == r->to ? EPOLLOUT : EPOLLIN, move, r);
}

int relay_start(struct relay *r, struct ends *ends, enum end which, struct err *e)
{
	auto_close int containers = TAKE_FD(ends->fds[which]);
	if (containers < 0)
		return 0;
	int ours, result = ends_pipe(which, &ends->fds[which], &ours, e);
	if (result < 0)
		return result;
	fcntl(ours, F_SETFL, O_NONBLOCK);
	if (which != END_IN)
		fcntl(ours, F_SETPIPE_SZ, RELAY_OUTPUT_PIPE_SIZE);
	r->from = which == END_IN ? ours : TAKE_FD(containers);
	r->to = which == END_IN ? TAKE_FD(containers) : ours;
	loop_io_start(&r->io, r->from, EPOLLIN, move, r);
	return 0;
}

void relay_widen(const struct relay *r)
{
	if (relay_is_running(r))
		fcntl(r->to, F_SETPIPE_SZ, ENDS_PIPE_SIZE);
}

void relay_conclude(struct relay *r)
{
	int waiting = 0;
	if (!relay_is_running(r))
		return;
	ioctl(r->from, FIONREAD, &waiting);
	r->left = (size_t)waiting;
	r->is_last = true;
	move(r);
}

void relay_stop(struct relay *r)
{
	if (!relay_is_running(r))
		return;
	loop_io_stop(&r->io);
	close_if_open(&r->to);
	close_if_open(&r->from);
}
