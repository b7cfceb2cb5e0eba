/*
 * podvisor-keeper - one pod's anchor: parent of its containers, writer of their logs and exit codes
 *
 *	podvisor-keeper POD_RUN_DIR SUBJECT [CGROUP_ROOT], with its listening socket as descriptor 3
 */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/log.h"
#include "base/loop.h"
#include "base/text.h"
#include "podworker/keeper/instances.h"
#include "podworker/keeper/shelter.h"
#include "proto/keeper.h"

static struct loop_io listener, worker;

static void on_change(void)
{
	/* If the bell cannot be rung, it is ringing already. */
	if (worker.fn)
		send(worker.fd, &(char){ KEEPER_LOOK }, 1, MSG_DONTWAIT);
	else if (!instances_any())
		loop_quit(0);
}

static void on_worker(void *unused)
{
	(void)unused;
	char rings[64];
	ssize_t len = recv(worker.fd, rings, sizeof(rings), MSG_DONTWAIT);
	if (len < 0 && errno == EAGAIN)
		return;
	if (len > 0) {
		if (memchr(rings, KEEPER_PING, (size_t)len))
			send(worker.fd, &(char){ KEEPER_PING }, 1, MSG_DONTWAIT);
		if (len > 1 || rings[0] != KEEPER_PING)
			instances_scan();
		return;
	}
	loop_io_close(&worker);
	on_change();
}

static void on_caller(void *unused)
{
	(void)unused;
	auto_close int fd = accept4(listener.fd, NULL, NULL, SOCK_CLOEXEC);
	struct ucred caller;
	if (fd < 0 || getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &caller, &(socklen_t){ sizeof(caller) }) < 0 ||
	    (caller.uid != 0 && caller.uid != geteuid()))
		return;
	loop_io_close(&worker);
	loop_io_start(&worker, TAKE_FD(fd), EPOLLIN, on_worker, NULL);
	send(worker.fd, &(char){ KEEPER_PING }, 1, MSG_DONTWAIT);
	instances_scan();
	on_change();
}

int main(int argc, char **argv)
{
	if (argc == 2 && text_equal(argv[1], "--version"))
		return printf("podvisor-keeper %s\n", PODVISOR_VERSION) < 0;
	if (argc != 3 && argc != 4) {
		puts("podvisor-keeper is started by a podworker; see podvisor --help.");
		return argc == 2 && text_equal(argv[1], "--help") ? 0 : 2;
	}
	log_identify("keeper", argv[2]);
	signal(SIGPIPE, SIG_IGN);
	if (chdir(argv[1]) < 0 || fcntl(KEEPER_LISTEN_FD, F_SETFD, FD_CLOEXEC) < 0)
		log_fatal("start in %s: %s", argv[1], strerror(errno));
	keeper_announce(open(".", O_RDONLY | O_CLOEXEC));
	struct err e;
	if (argc == 4 && shelter_enter(argv[3], &e) < 0)
		log_warn("%s", e.text);
	instances_start(on_change);
	loop_io_start(&listener, KEEPER_LISTEN_FD, EPOLLIN, on_caller, NULL);
	return loop_run();
}
