#include "podworker/exec_job.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/text.h"
#include "podvisor/operator.h"
#include "podworker/choice.h"
#include "podworker/paths.h"
#include "podworker/relay.h"
#include "proto/console.h"
#include "proto/keeper.h"

#define START_LIMIT_S 120

static struct {
	struct loop_io console, keeper;
	struct relay relays[END_ERR + 1];
	bool detaches;

	pid_t command;
	bool has_exited;
	int code;
	struct loop_timer linger;
} self;

static const char *const wishes[] = { [END_IN] = "in", [END_OUT] = "out", [END_ERR] = "err" };

static int make_pipes(json *order, struct ends *near, struct ends *far, struct err *e)
{
	for (enum end i = END_IN; i <= END_ERR; i++) {
		int r = json_flag(order, wishes[i], false) ? ends_pipe(i, &near->fds[i], &far->fds[i], e) : 0;
		if (r < 0)
			return r;
		if (i != END_IN && near->fds[i] >= 0)
			fcntl(near->fds[i], F_SETPIPE_SZ, RELAY_OUTPUT_PIPE_SIZE);
	}
	return 0;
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
	auto_close int dirfd = path_open_instance(id);
	if (keeper_state_read(dirfd).stage != KEEPER_RUNNING)
		return err_msg(e, -ESRCH, "the container is not running");
	adopt_limits();
	bool tty = json_flag(order, "tty", false);
	auto_ends struct ends far = NO_ENDS;
	int r = tty ? 0 : make_pipes(order, near, &far, e);
	if (r < 0)
		return r;
	auto_free char *dir = path_instance_dir(id);
	struct provider_exec exec = { .pod = choice_as_seen(json_key(order, "pod")),
				      .id = id,
				      .dir = dir,
				      .command = json_key(order, "command"),
				      .streams = far.fds,
				      .terminal = tty ? &near->fds[END_TERMINAL] : NULL,
				      .width = json_int(order, "width", 0),
				      .height = json_int(order, "height", 0) };
	pid_t pid = choice_exec(&exec, e);
	r = pid > 0 && tty ? share_terminal(order, near, e) : 0;
	return r < 0 ? r : pid;
}

static void leave(void *unused)
{
	(void)unused;
	loop_quit(0);
}

static void finish(int code)
{
	ends_send_exit(CONSOLE_JOB_FD, code);
	leave(NULL);
}

static void fail(const char *why)
{
	ends_send_error(CONSOLE_JOB_FD, why);
	leave(NULL);
}

static void on_stream_ended(void *relay)
{
	if (relay == &self.relays[END_IN] && (self.detaches || !self.console.fn))
		finish(0);
	else if (self.has_exited && !relay_is_running(&self.relays[END_OUT]) &&
		 !relay_is_running(&self.relays[END_ERR]))
		finish(self.code);
}

/* The input that it has left with us still gets its time. */
static void on_console_gone(void *unused)
{
	loop_io_stop(&self.console);
	relay_stop(&self.relays[END_OUT]);
	relay_stop(&self.relays[END_ERR]);
	loop_timer_in(&self.linger, relay_is_running(&self.relays[END_IN]) ? CONSOLE_LINGER_MS : 0, leave,
		      unused);
}

/* The ends up to `last` are the container's pipes. */
static int hand_over(struct ends *ends, int last, struct err *e)
{
	int r = 0;
	for (int i = END_IN; r == 0 && i <= last; i++) {
		self.relays[i].on_ended = on_stream_ended;
		r = relay_start(&self.relays[i], ends, i, e);
	}
	if (r < 0)
		return r;
	r = ends_send(CONSOLE_JOB_FD, ends);
	return r < 0 ? err_set(e, r, "hand the streams over") : 0;
}

static void stop_lingering(void *unused)
{
	(void)unused;
	relay_conclude(&self.relays[END_OUT]);
	relay_conclude(&self.relays[END_ERR]);
}

/* Where the command shares our PID namespace, its orphans are ours to reap too. */
static void reap(void *unused)
{
	int status;
	for (pid_t ended; (ended = waitpid(-1, &status, WNOHANG)) > 0;) {
		if (ended != self.command || TAKE_LEAVING(self.has_exited, true))
			continue;
		self.code = child_code(status);
		relay_widen(&self.relays[END_OUT]);
		relay_widen(&self.relays[END_ERR]);
		/* What it has left in the background may still have something to say. */
		loop_timer_in(&self.linger, CONSOLE_LINGER_MS, stop_lingering, unused);
		on_stream_ended(NULL);
	}
}

static int run_command(json *order, struct err *e)
{
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0)
		return err_set(e, -errno, "prepare to run the command");
	loop_on_signal(SIGCHLD, reap, NULL);
	auto_ends struct ends near = NO_ENDS;
	self.command = start(order, &near, e);
	return self.command < 0 ? self.command
				: hand_over(&near, near.fds[END_TERMINAL] < 0 ? END_ERR : -1, e);
}

/* The end of input ends such a console only when the container has all of it, so that is for us to say. */
static void on_keepers_news(void *unused)
{
	(void)unused;
	auto_ends struct ends ends = NO_ENDS;
	struct err e;
	int code;
	enum ends_news news = ends_receive(self.keeper.fd, &ends, &code, &e);
	self.detaches |= TAKE_LEAVING(ends.detaches, false);
	if (news == ENDS_EXIT)
		finish(code);
	else if (news == ENDS_HUNG_UP)
		fail(CONSOLE_KEEPER_DIED);
	else if (news == ENDS_ERROR || (news == ENDS_READY && hand_over(&ends, END_IN, &e) < 0))
		fail(e.text);
}

static int attach(json *order, struct err *e)
{
	struct console_wish wish = { .in = true,
				     .out = json_flag(order, "out", false),
				     .err = json_flag(order, "err", false) };
	int fd = console_call_keeper(op_uid(), json_str(order, "id"), &wish, e);
	if (fd >= 0)
		loop_io_start(&self.keeper, fd, EPOLLIN, on_keepers_news, NULL);
	return MIN(fd, 0);
}

static int begin(json *order, struct err *e)
{
	if (json_int(order, "version", 0) != CONSOLE_ORDER_VERSION || !text_is_name(json_str(order, "id")))
		return err_msg(e, -EPROTO, "another release of podvisor is installed than the one that asks");
	if (fcntl(CONSOLE_JOB_FD, F_SETFD, FD_CLOEXEC) < 0)
		return err_set(e, -errno, "find the console");
	return json_key(order, "command") ? run_command(order, e) : attach(order, e);
}

static int run_exec(json *input, json *output, struct err *e)
{
	(void)output;
	int r = begin(input, e);
	if (r < 0) {
		ends_send_error(CONSOLE_JOB_FD, e->text);
		return r;
	}
	job_set_limit(0);
	loop_io_start(&self.console, CONSOLE_JOB_FD, EPOLLRDHUP, on_console_gone, NULL);
	return loop_run();
}

const struct job_def job_exec = {
	.name = CONSOLE_JOB, .run = run_exec, .limit_s = START_LIMIT_S, .unlocked = true
};
