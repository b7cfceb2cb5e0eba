#include "podworker/keeper/bell.h"

#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/loop.h"
#include "proto/keeper.h"

#define UNTOLD_MAX 2048

static const struct bell_handlers *handle;
static struct loop_io listener, worker;
static struct keeper_ear ear;
static struct buf untold; /* warnings, as they are sent */

/* If the bell cannot be rung, it is ringing already. So little is sent whole or not at all. */
static bool ring(const void *bytes, size_t len)
{
	return worker.fn && send(worker.fd, bytes, len, MSG_DONTWAIT | MSG_NOSIGNAL) > 0;
}

static void tell(void)
{
	if (untold.len && ring(untold.data, untold.len))
		buf_free(&untold);
}

void bell_ring(void)
{
	tell();
	ring(&(char){ KEEPER_LOOK }, 1);
}

void bell_ask_for_limits(void)
{
	ring((char[]){ KEEPER_LIMITS, '\0' }, 2);
}

static void answer_ping(void)
{
	ring(&(char){ KEEPER_PING }, 1);
	tell();
}

void bell_warn(const char *reason, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *message = xvasprintf(format, args);
	va_end(args);
	log_warn("%s", message);
	auto_free char *text = xasprintf("%s %s", reason, message);
	if (untold.len < UNTOLD_MAX)
		keeper_say(&untold, KEEPER_WARNING, text);
	tell();
}

static void on_worker(void *unused)
{
	(void)unused;
	char bytes[64];
	ssize_t len = recv(worker.fd, bytes, sizeof(bytes), MSG_DONTWAIT);
	if (len == 0 || (len < 0 && errno != EAGAIN)) {
		loop_io_close(&worker);
		handle->on_hang_up();
	}
	for (ssize_t i = 0; i < len; i++) {
		enum keeper_ring heard = keeper_hear(&ear, bytes[i]);
		if (heard == KEEPER_PING)
			answer_ping();
		else if (heard == KEEPER_UPGRADE)
			handle->on_upgrade(buf_str(&ear.text));
		else if (heard == KEEPER_LIMITS)
			handle->on_limits(buf_str(&ear.text));
		else if (heard != KEEPER_UNFINISHED)
			handle->on_look();
	}
}

void bell_adopt(int fd)
{
	loop_io_close(&worker);
	ear.awaited = KEEPER_UNFINISHED;
	loop_io_start(&worker, fd, EPOLLIN, on_worker, NULL);
	answer_ping();
	handle->on_look();
	bell_ring();
}

int bell_accept(int listener_fd)
{
	auto_close int fd = accept4(listener_fd, NULL, NULL, SOCK_CLOEXEC);
	struct ucred caller;
	if (fd >= 0 &&
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){ sizeof(caller) }) == 0 &&
	    (caller.uid == 0 || caller.uid == geteuid()))
		return TAKE_FD(fd);
	return -1;
}

static void on_caller(void *unused)
{
	(void)unused;
	int fd = bell_accept(listener.fd);
	if (fd >= 0)
		bell_adopt(fd);
}

int bell_worker(void)
{
	return worker.fn ? worker.fd : -1;
}

void bell_start(const struct bell_handlers *handlers)
{
	handle = handlers;
	loop_io_start(&listener, KEEPER_LISTEN_FD, EPOLLIN, on_caller, NULL);
}
