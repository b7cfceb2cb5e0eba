/*
 * podvisor-warden - runs a container of the process provider; see ../charge.h
 *
 * The process that the keeper starts is the launcher. It joins the instance's cgroups, forks the warden,
 * and exits when that has started the command.
 */
#include <poll.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "podworker/provider/process/brand.h"
#include "podworker/provider/process/charge.h"
#include "podworker/provider/process/terminal.h"
#include "podworker/provider/process/warden/rights.h"
#include "podworker/provider/process/warden/spaces.h"
#include "podworker/provider/process/warden/view.h"
#include "podworker/provider/process/warden/wards.h"

#define ORDER_FD 3 /* its lock says that the launcher still runs */

static int send_terminal(int master, const char *path, struct err *e)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "%s", path);
	auto_close int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int r = fd < 0 || connect(fd, &address, sizeof(address)) < 0
			? -errno
			: ends_send(fd, &(struct ends){ .fds = { -1, -1, -1, master } });
	return r < 0 ? err_set(e, r, "give the terminal to the keeper") : 0;
}

/* Move them off our standard streams, so that only the commands hold them. */
static int take_streams(json *charge, const char *console, struct ends *streams, struct err *e)
{
	auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	for (int i = END_IN; i <= END_ERR; i++)
		if ((streams->fds[i] = fcntl(i, F_DUPFD_CLOEXEC, ORDER_FD + 1)) < 0 || dup2(nothing, i) < 0)
			return err_set(e, -errno, "take the container's streams");
	if (!console)
		return 0;
	auto_close int master = -1;
	int r = terminal_make_pair((uid_t)json_int(charge, "user.uid", -1), &master,
				   &streams->fds[END_TERMINAL], e);
	return r < 0 ? r : send_terminal(master, console, e);
}

static int take_place(json *charge, struct err *e)
{
	auto_free char *score = xasprintf("%lld", (long long)json_int(charge, "oomScore", 0));
	file_poke("/proc/self/oom_score_adj", score, e); /* only going lower can be refused */
	int r = json_key(charge, "brand") ? brand_take(json_int(charge, "brand", 0), e) : 0;
	json_each(json_key(charge, "cgroups"), path)
		r = r < 0 ? r : file_poke(json_str_or(path, "", ""), "0", e);
	if (r < 0 || !json_key(charge, "view"))
		return r;
	return spaces_prepare(json_flag(charge, "view.ownProcesses", false), e);
}

/* Returns 0 if the other of the two says "ready". */
static int await_word(int fd, struct err *e)
{
	auto_ends struct ends none = NO_ENDS;
	enum ends_news news = ENDS_NOTHING;
	while (news == ENDS_NOTHING && poll(&(struct pollfd){ .fd = fd, .events = POLLIN }, 1, -1) > 0)
		news = ends_receive(fd, &none, &(int){ 0 }, e);
	if (news == ENDS_READY)
		return 0;
	return news == ENDS_ERROR ? -EIO : err_msg(e, -EIO, "the container was killed as it started");
}

static int settle_in(json *charge, struct err *e)
{
	json *view = json_key(charge, "view");
	const char *cwd = json_str_or(charge, "cwd", "/");
	int r = view ? spaces_enter(json_flag(view, "ownProcesses", false), e) : 0;
	r = r < 0 || !view ? r : view_build(view, e);
	r = r < 0 ? r : rights_assume(charge, e);
	return r == 0 && chdir(cwd) < 0 ? err_set(e, -errno, "enter the working directory %s", cwd) : r;
}

/* It does nothing until its pid is on file, so no command can run unknown to the provider. */
static _Noreturn void be_warden(json *charge, struct ends *streams, int listener, int launcher)
{
	struct err e;
	close(ORDER_FD);
	setsid();
	if (await_word(launcher, &e) < 0 || settle_in(charge, &e) < 0 ||
	    wards_start(charge, streams, &e) < 0) {
		ends_send_error(launcher, e.text);
		_exit(1);
	}
	ends_send(launcher, &NO_ENDS);
	close(launcher);
	ends_close(streams);
	_exit(wards_keep(listener));
}

static int fork_warden(json *charge, struct ends *streams, int listener, struct err *e)
{
	int pair[2];
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, pair) < 0 ? -1 : fork();
	if (pid < 0)
		return err_set(e, -errno, "start the container's first process");
	close(pair[!!pid]);
	if (!pid)
		be_warden(charge, streams, listener, pair[1]);
	auto_free char *number = xasprintf("%d", pid);
	int r = file_write(AT_FDCWD, "pid", number, strlen(number), 0600, FILE_ATOMIC, e);
	if (r == 0)
		ends_send(pair[0], &NO_ENDS);
	r = r < 0 ? r : await_word(pair[0], e);
	close(pair[0]);
	if (r < 0)
		child_wait(pid);
	return r;
}

static int listen_for_callers(struct err *e)
{
	auto_close int dirfd = open(".", O_PATH | O_CLOEXEC);
	int listener = dirfd < 0 ? -errno : ends_listen(dirfd, CHARGE_SOCKET, SOCK_SEQPACKET);
	return listener < 0 ? err_set(e, listener, "listen for further commands") : listener;
}

static int launch(const char *console, struct err *e)
{
	auto_json json *charge = NULL;
	auto_ends struct ends streams = NO_ENDS;
	int r = json_load(AT_FDCWD, CHARGE_FILE, &charge, e);
	if (r == 0 && json_int(charge, "version", 0) != CHARGE_VERSION)
		return err_msg(e, -EPROTO, "another release of podvisor has prepared the container");
	r = r < 0 ? r : take_streams(charge, console, &streams, e);
	auto_close int listener = r < 0 ? r : listen_for_callers(e);
	r = listener < 0 ? listener : take_place(charge, e);
	return r < 0 ? r : fork_warden(charge, &streams, listener, e);
}

/* It ends by _exit(): once a PID namespace has lost its process 1, a sanitizer's last fork would fail. */
int main(int argc, char **argv)
{
	if (argc == 2 && text_equal(argv[1], "--version"))
		return printf(CHARGE_PROGRAM " %s\n", PODVISOR_VERSION) < 0;
	if (argc == 2 && text_equal(argv[1], "--probe"))
		_exit(spaces_probe());
	if (argc < 2 || argc > 3 || *argv[1] != '/' || fcntl(ORDER_FD, F_GETFD) < 0) {
		puts(CHARGE_PROGRAM " is started by a keeper; see podvisor --help.");
		return argc == 2 && text_equal(argv[1], "--help") ? 0 : 2;
	}
	log_identify("warden", NULL);
	closefrom(ORDER_FD + 1);
	umask(022);
	if (chdir(argv[1]) < 0)
		log_fatal("start in %s: %s", argv[1], strerror(errno));
	struct err e, ignored;
	if (launch(argv[2], &e) == 0)
		_exit(0);
	file_write(AT_FDCWD, CHARGE_FAILURE, e.text, strlen(e.text), 0600, FILE_ATOMIC, &ignored);
	_exit(1);
}
