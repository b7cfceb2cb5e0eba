#include "podworker/anchor.h"

#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/clock.h"
#include "operator/operator.h"
#include "proto/keeper.h"

/* A keeper that lived this long has its earlier deaths forgiven. */
#define STEADY_MS SECONDS(10)

static struct {
	struct loop_io connection;
	struct child keeper; /* if we started it */
	struct backoff backoff;
	int64_t connected_ms, retry_at_ms;
} self;

static void delay_retry(void)
{
	self.retry_at_ms = clock_ms() + backoff_next(&self.backoff, 5, SECONDS(10));
}

static void on_readable(void *unused)
{
	char rings[64];
	ssize_t len = recv(self.connection.fd, rings, sizeof(rings), 0);
	if (len == 0 || (len < 0 && errno != EAGAIN)) {
		op_event(true, NULL, "KeeperLost", "The pod's keeper has died; starting another");
		loop_io_close(&self.connection);
		if (clock_ms() - self.connected_ms >= STEADY_MS)
			self.backoff = (struct backoff){ 0 };
		delay_retry();
	}
	op_wake(unused);
}

static int start_keeper(int dirfd, int listener, struct err *e)
{
	/* Not our standard error: the keeper outlives us, and would keep a reader of that from ever
	 * finishing. */
	auto_close int log_fd = openat(dirfd, "keeper.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (log_fd < 0)
		return err_set(e, -errno, "open the keeper's log");
	auto_free char *path = child_sibling("podvisor-keeper");
	auto_free char *subject = xasprintf("%s/%s", json_str_or(op_manifest(), "metadata.namespace", ""),
					    json_str_or(op_manifest(), "metadata.name", ""));
	struct child_plan plan = { .path = path,
				   .argv = (const char *[]){ "podvisor-keeper", op_run_dir(), subject, NULL },
				   .out = log_fd,
				   .err = log_fd,
				   .extra = listener,
				   .own_session = true,
				   .group_lives_on = true };
	return child_start(&self.keeper, &plan, op_wake, NULL, e);
}

static int connect_or_start(struct err *e)
{
	auto_close int dirfd = open(op_run_dir(), O_PATH | O_DIRECTORY | O_CLOEXEC);
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	auto_close int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (dirfd < 0 || fd < 0 || listener < 0)
		return err_set(e, -errno, "reach the keeper");
	/* By way of the descriptor, since the directory's own path may not fit an address. */
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" KEEPER_SOCKET, dirfd);

	if (connect(fd, &address, sizeof(address)) < 0) {
		if (errno != ENOENT && errno != ECONNREFUSED)
			return err_set(e, -errno, "connect to the keeper");
		if (self.keeper.pid) /* it is on its way out, and its end wakes us */
			return 0;
		/* Our connection waits in the queue before the keeper exists, so it has a worker from the
		 * start. */
		unlinkat(dirfd, KEEPER_SOCKET, 0);
		if (bind(listener, &address, sizeof(address)) < 0 || listen(listener, 16) < 0 ||
		    connect(fd, &address, sizeof(address)) < 0)
			return err_set(e, -errno, "make the keeper's socket");
		int r = start_keeper(dirfd, listener, e);
		if (r < 0)
			return r;
	}
	self.connected_ms = clock_ms();
	loop_io_start(&self.connection, TAKE_FD(fd), EPOLLIN, on_readable, NULL);
	return 0;
}

int anchor_hold(struct err *e)
{
	if (self.connection.fn)
		return 0;
	bool is_due = clock_ms() >= self.retry_at_ms;
	int r = is_due ? connect_or_start(e) : 0;
	if (r < 0)
		delay_retry();
	if (r < 0 || !is_due)
		op_wake_at(self.retry_at_ms);
	return r;
}

void anchor_ring(void)
{
	if (self.connection.fn)
		send(self.connection.fd, &(char){ KEEPER_VERSION }, 1, 0);
}

void anchor_release(void)
{
	loop_io_close(&self.connection);
}
