#include "podworker/anchor.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/child.h"
#include "base/log.h"
#include "podvisor/clock.h"
#include "podvisor/operator.h"
#include "podworker/fifos.h"
#include "podworker/instance.h"
#include "proto/ends.h"
#include "proto/keeper.h"
#include "proto/settings.h"

#define PROGRAM "podvisor-keeper"

static struct {
	struct loop_io connection;
	struct child keeper; /* if we started it */
	struct backoff backoff;
	int64_t connected_ms, retry_at_ms;
} self;

/* What is known of the keeper at the other end of the connection. */
static struct peer {
	pid_t pid;
	bool is_ours, has_greeted, answers_pings;
	int64_t asked_ms; /* since when an answer is due, or was last missed; 0 if none is */
	int misses;
	struct keeper_ear ear;
} peer;

static int64_t delay_retry(void)
{
	int64_t wait_ms = backoff_next(&self.backoff, 5, SECONDS(10));
	self.retry_at_ms = clock_ms() + wait_ms;
	return wait_ms;
}

static void ring(char byte)
{
	if (self.connection.fn)
		send(self.connection.fd, &byte, 1, MSG_NOSIGNAL);
}

static void say(enum keeper_ring what, const char *text)
{
	auto_buf struct buf bytes = { 0 };
	keeper_say(&bytes, what, text);
	send(self.connection.fd, bytes.data, bytes.len, MSG_NOSIGNAL);
}

/* A keeper of the first release takes each byte of this for "look again". */
static void tell_limits(void)
{
	auto_free char *limits =
		xasprintf("%lld %lld", (long long)settings.log_max_bytes, (long long)settings.log_max_files);
	say(KEEPER_LIMITS, limits);
}

static void on_lost(void)
{
	/* One with nothing left to keep may have been leaving as we called. */
	if (peer.is_ours || peer.has_greeted || instances_any_runs())
		op_event(true, NULL, "KeeperLost", "The pod's keeper has died; starting another");
	loop_io_close(&self.connection);
	if (clock_ms() - self.connected_ms >= BACKOFF_STEADY_MS)
		self.backoff = (struct backoff){ 0 };
	log_info("starting another keeper in %lld ms", (long long)delay_retry());
	op_wake(NULL);
}

/* SO_PEERCRED names the worker that made the listener, but the keeper's bytes carry its own pid. */
static ssize_t receive(void *bytes, size_t size)
{
	union {
		struct cmsghdr header;
		char space[CMSG_SPACE(sizeof(struct ucred))];
	} control = { 0 };
	struct msghdr message = { .msg_iov = &(struct iovec){ bytes, size },
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	ssize_t len = recvmsg(self.connection.fd, &message, 0);
	if (len > 0 && control.header.cmsg_type == SCM_CREDENTIALS) {
		struct ucred sender;
		memcpy(&sender, CMSG_DATA(&control.header), sizeof(sender));
		peer.pid = sender.pid;
	}
	return len;
}

static void upgrade_if_outdated(void)
{
	auto_free char *program = child_sibling(PROGRAM);
	auto_free char *running = xasprintf("/proc/%d/exe", peer.pid);
	struct stat wanted, has;
	if (stat(program, &wanted) < 0 || stat(running, &has) < 0 ||
	    (wanted.st_dev == has.st_dev && wanted.st_ino == has.st_ino))
		return;
	log_info("asking the keeper to become %s", program);
	say(KEEPER_UPGRADE, program);
}

static void pass_on_warning(const char *text)
{
	auto_free char *reason = xstrdup(text);
	char *message = reason;
	strsep(&message, " ");
	if (message)
		op_event(true, NULL, reason, "%s", message);
}

static void hear(char byte)
{
	switch (keeper_hear(&peer.ear, byte)) {
	case KEEPER_UNFINISHED:
		break;
	case KEEPER_PING:
		if (!peer.answers_pings && !peer.is_ours)
			tell_limits();
		if (!peer.answers_pings)
			upgrade_if_outdated();
		peer.answers_pings = true;
		break;
	case KEEPER_WARNING:
		pass_on_warning(buf_str(&peer.ear.text));
		break;
	case KEEPER_LIMITS:
		tell_limits();
		break;
	default:
		op_wake(NULL);
	}
}

static void on_readable(void *unused)
{
	(void)unused;
	char rings[256];
	ssize_t len = receive(rings, sizeof(rings));
	if (len == 0 || (len < 0 && errno != EAGAIN))
		on_lost();
	if (len <= 0)
		return;
	for (ssize_t i = 0; i < len; i++)
		hear(rings[i]);
	peer.has_greeted = true;
	peer.asked_ms = peer.misses = 0;
}

static int start_keeper(int dirfd, int listener, struct err *e)
{
	/* Not our standard error: the keeper outlives us, and would keep a reader of that from ever
	 * finishing. */
	auto_close int log_fd = openat(dirfd, "keeper.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
	if (log_fd < 0)
		return err_set(e, -errno, "open the keeper's log");
	auto_free char *path = child_sibling(PROGRAM);
	auto_free char *subject = xasprintf("%s/%s", json_str_or(op_manifest(), "metadata.namespace", ""),
					    json_str_or(op_manifest(), "metadata.name", ""));
	struct child_plan plan = { .path = path,
				   .argv = (const char *[]){ PROGRAM, op_run_dir(), settings.cgroup_root,
							     subject, NULL },
				   .out = log_fd,
				   .err = log_fd,
				   .extra = listener,
				   .own_session = true,
				   .group_lives_on = true };
	return child_start(&self.keeper, &plan, op_wake, NULL, e);
}

static int connect_or_start(struct err *e)
{
	auto_close int dirfd = open(op_run_dir(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	auto_close int listener = socket(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	if (dirfd < 0 || fd < 0 || listener < 0 ||
	    setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) < 0)
		return err_set(e, -errno, "reach the keeper");
	struct sockaddr_un address = ends_address(dirfd, KEEPER_SOCKET);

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
	buf_free(&peer.ear.text);
	peer = (struct peer){ .pid = self.keeper.pid ? self.keeper.pid : keeper_find(dirfd),
			      .is_ours = self.keeper.pid != 0,
			      .asked_ms = self.connected_ms };
	loop_io_start(&self.connection, TAKE_FD(fd), EPOLLIN, on_readable, NULL);
	if (peer.is_ours) /* output may be waiting for it, so not only when it has greeted */
		tell_limits();
	return 0;
}

int anchor_hold(struct err *e)
{
	fifos_hold();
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
	fifos_hold();
	ring(KEEPER_LOOK);
}

void anchor_release(void)
{
	fifos_release();
	loop_io_close(&self.connection);
}

int anchor_keeper_pid(void)
{
	return self.connection.fn ? peer.pid : 0;
}

static void on_missed(void)
{
	peer.asked_ms = clock_ms();
	if (++peer.misses == 1) {
		log_info("the keeper does not answer; continuing it, in case it was stopped");
		kill(peer.pid, SIGCONT);
	} else if (keeper_pid_is_blocked(peer.pid)) {
		/* It would die only when it could have gone on, and a successor would wait for the same disk.
		 */
		if (peer.misses == 2)
			log_warn("the keeper is in uninterruptible sleep; waiting for it");
	} else {
		op_event(true, NULL, "KeeperHung", "The pod's keeper does not answer; killing it");
		kill(peer.pid, SIGKILL);
	}
}

void anchor_check(void)
{
	/* It may be we who were held up. */
	if (self.connection.fn && peer.asked_ms)
		on_readable(NULL);
	if (!anchor_keeper_pid() || (peer.has_greeted && !peer.answers_pings))
		return;
	if (!peer.asked_ms) {
		peer.asked_ms = clock_ms();
		ring(KEEPER_PING);
	} else if (clock_ms() - peer.asked_ms >= settings.hang_timeout_ms / 4) { /* calls can bunch up */
		on_missed();
	}
}
