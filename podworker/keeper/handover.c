#include "podworker/keeper/handover.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/child.h"
#include "base/crash.h"
#include "base/log.h"
#include "base/text.h"
#include "podworker/keeper/bell.h"
#include "podworker/keeper/instances.h"
#include "proto/keeper.h"

#define VARIABLE "PODVISOR_KEEPER_HANDOVER"

/* A half-copied program passes execve(), and then crashes. */
static int try_out(const char *program, struct err *e)
{
	struct child_plan plan = { .path = program,
				   .argv = (const char *[]){ "keeper-trial", HANDOVER_QUESTION, NULL } };
	auto_buf struct buf said = { 0 };
	int code = child_run(&plan, NULL, &said, NULL, e);
	if (code <= 0)
		return code;
	return err_msg(e, -ENOEXEC, "a trial of %s ended with status %d%s%.*s", program, code,
		       said.len ? ": " : "", (int)strcspn(buf_str(&said), "\n"), buf_str(&said));
}

struct luggage {
	struct buf list, labels;
};

static void leave_open(int fd, const struct parcel_name *name, void *arg)
{
	struct luggage *luggage = arg;
	fcntl(fd, F_SETFD, 0);
	buf_printf(&luggage->list, "%d ", fd);
	if (name)
		parcel_label(&luggage->labels, fd, name);
}

static void close_on_exec(int fd, const struct parcel_name *name, void *unused)
{
	(void)name;
	(void)unused;
	fcntl(fd, F_SETFD, FD_CLOEXEC);
}

static void each_fd(parcel_fn *visit, void *arg)
{
	visit(bell_worker(), NULL, arg);
	instances_each_fd(visit, arg);
	audience_each_fd(visit, arg);
}

int handover_give(const char *program, char **argv, struct err *e)
{
	int r = try_out(program, e);
	if (r < 0)
		return r;
	struct luggage luggage = { 0 };
	fcntl(KEEPER_LISTEN_FD, F_SETFD, 0);
	each_fd(leave_open, &luggage);
	CRASH_POINT(NULL, "exec", "keeper", "before");
	if (setenv(VARIABLE, luggage.list.data, true) == 0 &&
	    setenv(PARCEL_VARIABLE, buf_str(&luggage.labels), true) == 0)
		execv(program, argv);
	r = err_set(e, -errno, "execute %s", program);
	unsetenv(VARIABLE);
	unsetenv(PARCEL_VARIABLE);
	buf_free(&luggage.list);
	buf_free(&luggage.labels);
	close_on_exec(KEEPER_LISTEN_FD, NULL, NULL);
	each_fd(close_on_exec, NULL);
	return r;
}

/* The next descriptor of the list, or -1. */
static int next_fd(char **list)
{
	int64_t fd;
	return text_to_int(strsep(list, " "), &fd) == 0 && fd > KEEPER_LISTEN_FD ? (int)fd : -1;
}

void handover_take(void)
{
	const char *given = getenv(VARIABLE);
	if (!given)
		return;
	auto_free char *first = xstrdup(given);
	auto_free char *second = xstrdup(given);
	unsetenv(VARIABLE);
	CRASH_POINT(NULL, "exec", "keeper", "after");
	log_info("upgraded in place to version %s", PODVISOR_VERSION);
	/* Adopting the worker opens the FIFOs anew, and may launch a container. */
	char *list = first;
	for (int fd; (fd = next_fd(&list)) >= 0;)
		close_on_exec(fd, NULL, NULL);
	list = second;
	bell_adopt(next_fd(&list));
	unsetenv(PARCEL_VARIABLE);
	bell_ask_for_limits();
	for (int fd; (fd = next_fd(&list)) >= 0;)
		close(fd);
}
