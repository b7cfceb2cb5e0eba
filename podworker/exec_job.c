#include "podworker/exec_job.h"

#include <poll.h>
#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "operator/operator.h"
#include "podworker/paths.h"
#include "podworker/provider/provider.h"
#include "proto/console.h"
#include "proto/keeper.h"

#define START_LIMIT_S 120

static const char *const wishes[] = { [END_IN] = "in", [END_OUT] = "out", [END_ERR] = "err" };

static int make_pipes(json *order, struct ends *near, struct ends *far, struct err *e)
{
	int r = 0;
	for (enum end i = END_IN; r == 0 && i <= END_ERR; i++)
		if (json_flag(order, wishes[i], false))
			r = ends_pipe(i, &near->fds[i], &far->fds[i], e);
	return r;
}

static int share_terminal(json *order, struct ends *near, struct err *e)
{
	for (enum end i = END_IN; i <= END_OUT; i++)
		if (json_flag(order, wishes[i], false) &&
		    (near->fds[i] = fcntl(near->fds[END_TERMINAL], F_DUPFD_CLOEXEC, 0)) < 0)
			return err_set(e, -errno, "share the terminal");
	return 0;
}

/* The container has inherited the keeper's, while ours may be those of somebody's shell. */
static void adopt_limits(void)
{
	auto_close int dirfd = open(op_run_dir(), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	pid_t keeper = keeper_find(dirfd);
	struct rlimit limit;
	for (int resource = 0; keeper && resource < RLIM_NLIMITS; resource++)
		if (prlimit(keeper, resource, NULL, &limit) == 0)
			setrlimit(resource, &limit);
}

static pid_t start(json *order, struct ends *near, struct err *e)
{
	const char *id = json_str(order, "id");
	if (json_int(order, "version", 0) != CONSOLE_ORDER_VERSION || !text_is_name(id))
		return err_msg(e, -EPROTO, "another release of podvisor is installed than the one that asks");
	auto_close int dirfd = path_open_instance(id);
	if (keeper_state_read(dirfd).stage != KEEPER_RUNNING)
		return err_msg(e, -ESRCH, "the container is not running");
	adopt_limits();
	bool tty = json_flag(order, "tty", false);
	auto_ends struct ends far = NO_ENDS;
	int r = tty ? 0 : make_pipes(order, near, &far, e);
	if (r < 0)
		return r;
	struct exec_order exec = { .id = id,
				   .command = json_key(order, "command"),
				   .streams = far.fds,
				   .terminal = tty ? &near->fds[END_TERMINAL] : NULL,
				   .width = json_int(order, "width", 0),
				   .height = json_int(order, "height", 0) };
	pid_t pid = provider_of(json_key(order, "pod"))->exec_streams(&exec, e);
	r = pid > 0 && tty ? share_terminal(order, near, e) : 0;
	return r < 0 ? r : pid;
}

/* Its code, or -errno. Where it shares our PID namespace, its orphans are ours to reap too. */
static int await_exit(pid_t pid, struct err *e)
{
	sigset_t children;
	sigemptyset(&children);
	sigaddset(&children, SIGCHLD);
	sigprocmask(SIG_BLOCK, &children, NULL);
	auto_close int signals = signalfd(-1, &children, SFD_CLOEXEC | SFD_NONBLOCK);
	struct pollfd waits[] = { { .fd = CONSOLE_JOB_FD }, { .fd = signals, .events = POLLIN } };
	while (!waits[0].revents) {
		int status;
		pid_t ended = signals < 0 ? -1 : waitpid(-1, &status, WNOHANG);
		if (ended == pid)
			return child_code(status);
		if (ended < 0)
			return err_set(e, -errno, "watch the command");
		struct signalfd_siginfo info;
		if (!ended && read(signals, &info, sizeof(info)) < 0)
			poll(waits, COUNT(waits), -1);
	}
	return err_msg(e, -EPIPE, "the console has gone");
}

/* What the command has left in the background may still have something to say. */
static void await_writers(int pipe, int64_t due_ms)
{
	struct pollfd waits[] = { { .fd = CONSOLE_JOB_FD }, { .fd = pipe } };
	while (pipe >= 0 && poll(waits, COUNT(waits), (int)MAX(due_ms - clock_ms(), 0)) < 0 && errno == EINTR)
		continue;
}

static int see_through(json *order, struct err *e)
{
	if (fcntl(CONSOLE_JOB_FD, F_SETFD, FD_CLOEXEC) < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return err_set(e, -errno, "prepare to run the command");
	auto_ends struct ends near = NO_ENDS;
	pid_t pid = start(order, &near, e);
	if (pid < 0)
		return pid;
	job_set_limit(0);
	int r = ends_send(CONSOLE_JOB_FD, &near);
	if (r < 0)
		return err_set(e, r, "hand the streams over");
	close_if_open(&near.fds[END_IN]);
	if (near.fds[END_TERMINAL] >= 0)
		ends_close(&near);
	int code = await_exit(pid, e);
	int64_t due_ms = clock_ms() + CONSOLE_LINGER_MS;
	for (enum end i = END_OUT; code >= 0 && i <= END_ERR; i++)
		await_writers(near.fds[i], due_ms);
	return code;
}

static int run_exec(json *input, json *output, struct err *e)
{
	(void)output;
	int code = see_through(input, e);
	if (code < 0)
		ends_send_error(CONSOLE_JOB_FD, e->text);
	else
		ends_send_exit(CONSOLE_JOB_FD, code);
	return MIN(code, 0);
}

const struct job_def job_exec = {
	.name = CONSOLE_JOB, .run = run_exec, .limit_s = START_LIMIT_S, .unlocked = true
};
