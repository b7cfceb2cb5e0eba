#include "supervisor/reaper.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/child.h"
#include "base/log.h"
#include "podvisor/clock.h"
#include "supervisor/notify.h"

#define START_LIMIT_MS SECONDS(60)
#define BACKOFF_BASE_MS 50
#define BACKOFF_CAP_MS SECONDS(30)

static struct child_plan plan;
static struct loop_io notices;
static struct loop_timer watchdog, restart;
static struct backoff backoff;
static bool ever_ready, stopping;

static struct supervisor {
	pid_t pid; /* 0 between two */
	int64_t started_ms, silence_limit_ms;
	bool ready, owed_hangup;
} supervisor;

static void on_silence(void *unused)
{
	(void)unused;
	log_warn("the supervisor has been silent for %lld ms; killing it",
		 (long long)supervisor.silence_limit_ms);
	kill(supervisor.pid, SIGKILL);
}

static void watch(void)
{
	loop_timer_in(&watchdog, supervisor.silence_limit_ms, on_silence, NULL);
}

static void start(void *unused);

static void start_later(const char *why)
{
	if (clock_ms() - supervisor.started_ms >= BACKOFF_STEADY_MS)
		backoff = (struct backoff){ 0 };
	int64_t wait_ms = backoff_next(&backoff, BACKOFF_BASE_MS, BACKOFF_CAP_MS);
	log_warn("the supervisor: %s; starting it again in %lld ms", why, (long long)wait_ms);
	loop_timer_in(&restart, wait_ms, start, NULL);
}

static void start(void *unused)
{
	(void)unused;
	struct err e;
	pid_t pid = child_spawn(&plan, &e);
	if (pid < 0 && !ever_ready)
		log_fatal("%s", e.text);
	supervisor = (struct supervisor){ .pid = pid < 0 ? 0 : pid,
					  .started_ms = clock_ms(),
					  .silence_limit_ms = START_LIMIT_MS };
	if (supervisor.pid)
		watch();
	else
		start_later(e.text);
}

/* The value of the line NAME=NUMBER. */
static int64_t number_in(const char *notice, const char *name, int64_t otherwise)
{
	auto_free char *key = xasprintf("\n%s=", name);
	const char *line = strstr(notice, key);
	return line ? strtoll(line + strlen(key), NULL, 10) : otherwise;
}

static void on_ready(const char *notice)
{
	ever_ready = supervisor.ready = true;
	supervisor.silence_limit_ms = number_in(notice, NOTIFY_HANG_MS, START_LIMIT_MS);
	log_configure((enum log_level)number_in(notice, NOTIFY_LOG_LEVEL, LEVEL_INFO),
		      (enum log_format)number_in(notice, NOTIFY_LOG_FORMAT, FORMAT_TEXT));
	if (TAKE_LEAVING(supervisor.owed_hangup, false))
		kill(supervisor.pid, SIGHUP);
}

/* Anybody in our network namespace can send here, so the kernel says who did. */
static bool is_from_supervisor(const struct msghdr *message)
{
	const struct cmsghdr *header = CMSG_FIRSTHDR(message);
	struct ucred sender = { 0 };
	if (header && header->cmsg_type == SCM_CREDENTIALS)
		memcpy(&sender, CMSG_DATA(header), sizeof(sender));
	return sender.pid && sender.pid == supervisor.pid;
}

static void on_notice(void *unused)
{
	(void)unused;
	char notice[4096] = "\n"; /* so that every line follows one */
	/* With no room for more than credentials, the kernel closes any descriptors that come along. */
	_Alignas(struct cmsghdr) char control[CMSG_SPACE(sizeof(struct ucred))];
	struct msghdr message = { .msg_iov = &(struct iovec){ notice + 1, sizeof(notice) - 2 },
				  .msg_iovlen = 1,
				  .msg_control = control,
				  .msg_controllen = sizeof(control) };
	if (recvmsg(notices.fd, &message, 0) < 0 || !is_from_supervisor(&message))
		return;
	if (number_in(notice, "READY", 0))
		on_ready(notice);
	watch();
}

static void listen_for_notices(void)
{
	/* Bound without a name, it gets an abstract one that is free. */
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	socklen_t len = sizeof(address);
	int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, sizeof(int)) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address.sun_family)) < 0 ||
	    getsockname(fd, (struct sockaddr *)&address, &len) < 0)
		log_fatal("listen for the supervisor: %s", strerror(errno));
	loop_io_start(&notices, fd, EPOLLIN, on_notice, NULL);

	*address.sun_path = '@';
	auto_free char *limit = xasprintf("%lld", (long long)START_LIMIT_MS * 1000);
	setenv("NOTIFY_SOCKET", address.sun_path, 1);
	setenv("WATCHDOG_USEC", limit, 1);
	unsetenv("WATCHDOG_PID");
}

static void on_supervisor_ended(int status)
{
	/* Its READY=1 may still be waiting. */
	for (char byte; !ever_ready && recv(notices.fd, &byte, 1, MSG_PEEK) >= 0;)
		on_notice(NULL);
	supervisor.pid = 0;
	loop_timer_stop(&watchdog);
	if (stopping || !ever_ready) {
		loop_quit(child_code(status));
		return;
	}
	auto_free char *why = child_describe(child_code(status));
	start_later(why);
}

static void on_children(void *unused)
{
	(void)unused;
	int status = 0;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0;)
		if (pid == supervisor.pid)
			on_supervisor_ended(status);
}

static void on_stop_signal(void *signo)
{
	stopping = true;
	if (supervisor.pid)
		kill(supervisor.pid, *(int *)signo);
	else
		loop_quit(0);
}

static void on_hangup(void *unused)
{
	if (!supervisor.pid)
		loop_timer_in(&restart, 0, start, unused);
	else if (supervisor.ready)
		kill(supervisor.pid, SIGHUP);
	else
		supervisor.owed_hangup = true; /* it would die of one that came before its handler */
}

void reaper_run(char **argv)
{
	static int terminate = SIGTERM, interrupt = SIGINT;
	log_identify("reaper", NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	loop_on_signal(SIGCHLD, on_children, NULL);
	loop_on_signal(SIGTERM, on_stop_signal, &terminate);
	loop_on_signal(SIGINT, on_stop_signal, &interrupt);
	loop_on_signal(SIGHUP, on_hangup, NULL);
	listen_for_notices();

	/* In its own session, a terminal's Ctrl-C reaches it once, through us. */
	plan = (struct child_plan){ .path = child_invoked_as(),
				    .argv = (const char *const *)argv,
				    .out = STDOUT_FILENO,
				    .own_session = true };
	start(NULL);
	exit(loop_run());
}
