#include "podworker/provider/process/warden/wards.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/file.h"
#include "base/text.h"
#include "podworker/probe/kin.h"
#include "podworker/provider/process/charge.h"
#include "proto/keeper.h"

#define ACCEPT_RETRY_MS 100

struct caller {
	struct loop_io io;
	json *request;
	pid_t command;
	LIST_ENTRY(caller) link;
};

static struct {
	json *env;
	pid_t first;  /* 0 once it is reaped */
	int terminal; /* of the command that is being started */
	struct loop_io listener;
	struct loop_timer pause;
	LIST_HEAD(, caller) callers;
} self;

static const char *variable(const char *prefix)
{
	json_each(self.env, pair)
		if (text_starts(json_str(pair, ""), prefix))
			return json_str(pair, "") + strlen(prefix);
	return NULL;
}

static int find_program(const char *name, char **path, struct err *e)
{
	struct stat st;
	if (!strchr(name, '/')) {
		*path = child_find(name, variable("PATH="));
		return *path ? 0 : err_msg(e, -ENOENT, "executable file \"%s\" not found in $PATH", name);
	}
	if (access(name, X_OK) < 0 || stat(name, &st) < 0)
		return err_set(e, -errno, "execute \"%s\"", name);
	if (!S_ISREG(st.st_mode))
		return err_msg(e, -EACCES, "execute \"%s\": it is not a regular file", name);
	*path = xstrdup(name);
	return 0;
}

static bool take_terminal(void)
{
	return ioctl(self.terminal, TIOCSCTTY, 0) == 0;
}

static pid_t spawn(json *command, const struct ends *streams, struct err *e)
{
	auto_free const char **argv = json_argv(command);
	auto_free char *path = NULL;
	int r = argv[0] ? find_program(argv[0], &path, e) : err_msg(e, -EINVAL, "no command is given");
	if (r < 0)
		return r;
	auto_close int nothing = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (nothing < 0)
		return err_set(e, -errno, "open /dev/null");
	int fds[END_TERMINAL];
	self.terminal = streams->fds[END_TERMINAL];
	for (int i = 0; i < END_TERMINAL; i++)
		fds[i] = self.terminal >= 0     ? self.terminal
			 : streams->fds[i] >= 0 ? streams->fds[i]
						: nothing;
	auto_json json *env = json_copy(self.env);
	if (self.terminal >= 0 && !variable("TERM="))
		json_push_str(env, "TERM=" CHARGE_TERM);
	auto_free const char **envp = json_argv(env);
	struct child_plan plan = { .path = path,
				   .argv = argv,
				   .envp = envp,
				   .in = fds[END_IN],
				   .out = fds[END_OUT],
				   .err = fds[END_ERR],
				   .own_session = true,
				   .last_step = self.terminal >= 0 ? take_terminal : NULL };
	return child_spawn(&plan, e);
}

static void dismiss(struct caller *caller)
{
	LIST_REMOVE(caller, link);
	loop_io_close(&caller->io);
	json_release(&caller->request);
	free(caller);
}

static int read_request(struct caller *caller, struct err *e)
{
	auto_free char *text = xrealloc(NULL, CHARGE_REQUEST_MAX, 1);
	ssize_t len = recv(caller->io.fd, text, CHARGE_REQUEST_MAX, MSG_DONTWAIT);
	caller->request = json_parse(text, len < 0 ? 0 : (size_t)len, e);
	if (json_int(caller->request, "version", 0) != CHARGE_VERSION)
		return err_msg(e, -EPROTO,
			       "the container was started by a release that cannot read this request");
	return 0;
}

static int start_command(struct caller *caller, struct err *e)
{
	auto_ends struct ends streams = NO_ENDS;
	if (ends_receive(caller->io.fd, &streams, &(int){ 0 }, e) != ENDS_READY)
		return err_msg(e, -EPROTO, "the command's streams did not arrive");
	pid_t pid = spawn(json_key(caller->request, "command"), &streams, e);
	if (pid < 0)
		return pid;
	caller->command = pid;
	ends_send(caller->io.fd, &NO_ENDS);
	return 0;
}

static void on_caller(void *arg)
{
	struct caller *caller = arg;
	struct err e;
	if (caller->command)
		kin_kill(caller->command);
	else if ((caller->request ? start_command(caller, &e) : read_request(caller, &e)) < 0)
		ends_send_error(caller->io.fd, e.text);
	else
		return;
	dismiss(caller);
}

static void listen_again(void *unused);

static void on_listener(void *unused)
{
	int fd = accept4(self.listener.fd, NULL, NULL, SOCK_CLOEXEC);
	if (fd < 0) { /* without a descriptor to spare, we would spin */
		loop_io_stop(&self.listener);
		loop_timer_in(&self.pause, ACCEPT_RETRY_MS, listen_again, unused);
		return;
	}
	struct caller *caller = xcalloc(1, sizeof(*caller));
	LIST_INSERT_HEAD(&self.callers, caller, link);
	loop_io_start(&caller->io, fd, EPOLLIN, on_caller, caller);
}

static void listen_again(void *unused)
{
	loop_io_start(&self.listener, self.listener.fd, EPOLLIN, on_listener, unused);
}

static void note_end(pid_t pid, int code)
{
	if (pid == self.first) {
		self.first = 0;
		loop_quit(code);
	}
	for (struct caller *caller = LIST_FIRST(&self.callers); caller; caller = LIST_NEXT(caller, link)) {
		if (caller->command == pid) {
			ends_send_exit(caller->io.fd, code);
			dismiss(caller);
			return;
		}
	}
}

static void reap(void *unused)
{
	(void)unused;
	int status;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		note_end(pid, child_code(status));
}

static void pass_on(void *signo)
{
	if (self.first > 0)
		kill(self.first, *(const int *)signo);
}

static void catch_signals(void)
{
	static int numbers[NSIG];
	for (int signo = 1; signo < NSIG; signo++) {
		numbers[signo] = signo;
		if (signo != SIGKILL && signo != SIGSTOP && signo != SIGCONT &&
		    (signo <= SIGSYS || signo >= SIGRTMIN))
			loop_on_signal(signo, signo == SIGCHLD ? reap : pass_on, &numbers[signo]);
	}
}

int wards_start(json *charge, const struct ends *streams, struct err *e)
{
	self.env = json_object_get(json_key(charge, "env"));
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	catch_signals();
	self.first = spawn(json_key(charge, "command"), streams, e);
	return self.first < 0 ? self.first : 0;
}

/* A child's pid is its own until we reap it. */
static bool kill_children(void)
{
	auto_dir DIR *all = opendir("/proc");
	bool any = false;
	int64_t pid;
	for (const char *name; all && (name = file_next_name(all));)
		if (text_to_int(name, &pid) == 0 && pid > 1 && keeper_pid_parent(pid) == getpid())
			any |= kill((pid_t)pid, SIGKILL) == 0;
	return any;
}

/* The children of each that dies become ours. For process 1, the kernel sees to all that. */
static void kill_descendants(void)
{
	for (bool any = getpid() != 1; any && waitpid(-1, NULL, WNOHANG) >= 0;) {
		any = kill_children();
		if (any)
			waitpid(-1, NULL, 0);
		reap(NULL);
	}
}

int wards_keep(int listener)
{
	self.listener.fd = listener;
	listen_again(NULL);
	int code = loop_run();
	kill_descendants();
	return code;
}
