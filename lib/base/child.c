#include "base/child.h"

#include <libgen.h>
#include <limits.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/file.h"
#include "base/text.h"

#define OUTPUT_MAX (4 << 20)
#define CODE_UNKNOWN 255 /* somebody else reaped it, or SIGCHLD is ignored */

static _Noreturn void fail_in_child(const char *path)
{
	const char *parts[] = { "cannot run ", path, ": ", strerrordesc_np(errno), "\n" };
	struct iovec line[COUNT(parts)];
	for (size_t i = 0; i < COUNT(parts); i++)
		line[i] = (struct iovec){ (void *)parts[i], strlen(parts[i]) };
	_exit(writev(STDERR_FILENO, line, COUNT(line)) < 0 ? 126 : 127);
}

static int arrange_descriptors(const struct child_plan *plan)
{
	int wanted[] = { plan->in ? plan->in : open("/dev/null", O_RDONLY | O_CLOEXEC),
			 plan->out ? plan->out : STDERR_FILENO, plan->err ? plan->err : STDERR_FILENO,
			 plan->extra };
	int count = plan->extra ? 4 : 3;
	/* Move them out of the way first: one may stand where another belongs. */
	for (int i = 0; i < count; i++)
		if ((wanted[i] = fcntl(wanted[i], F_DUPFD_CLOEXEC, count)) < 0)
			return -1;
	for (int i = 0; i < count; i++)
		if (dup2(wanted[i], i) < 0)
			return -1;
	return 0;
}

static _Noreturn void become(const struct child_plan *plan, pid_t parent)
{
	if (plan->dies_with_us && (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent))
		_exit(127);
	if (plan->own_session)
		setsid();
	/*
	 * Ignored and blocked signals are inherited, all the way into containers. signal() would refuse
	 * the two that glibc keeps for itself, and that its posix_spawn() leaves ignored.
	 */
	static const unsigned long default_action[8];
	for (int signo = 1; signo < NSIG; signo++)
		syscall(SYS_rt_sigaction, signo, default_action, NULL, NSIG / 8);
	sigset_t none;
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	if (plan->last_step && !plan->last_step())
		_exit(127);
	if (arrange_descriptors(plan) == 0)
		execve(plan->path, (char *const *)plan->argv,
		       plan->envp ? (char *const *)plan->envp : environ);
	fail_in_child(plan->path);
}

/* For crash points: the value of an option of the child's, or NULL. */
__attribute__((unused)) static const char *option(const struct child_plan *plan, const char *prefix)
{
	for (const char *const *arg = plan->argv; *arg; arg++)
		if (text_starts(*arg, prefix))
			return *arg + strlen(prefix);
	return NULL;
}

pid_t child_spawn(const struct child_plan *plan, struct err *e)
{
	CRASH_STEP_ABOUT(option(plan, "--uid="), "start", option(plan, "--job=") ?: plan->path);
	pid_t parent = getpid(), pid;
	/* A fork costs as much as we are large, and a manager's supervisor grows with its objects. */
	if (plan->last_step)
		pid = _Fork();
	else
		pid = vfork(); /* NOLINT(clang-analyzer-security.insecureAPI.vfork) */
	if (pid == 0)
		become(plan, parent); /* NOLINT(clang-analyzer-unix.Vfork): it changes nothing of ours */
	return pid < 0 ? err_set(e, -errno, "start %s", plan->path) : pid;
}

int child_wait(pid_t pid)
{
	int status = 0;
	return TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 ? CODE_UNKNOWN : child_code(status);
}

static void on_ended(void *arg)
{
	struct child *c = arg;
	siginfo_t info = { 0 };
	/* Until the leader is reaped, nobody else can have its group's number. */
	if (c->kills_group && waitid(P_PID, (id_t)c->pid, &info, WEXITED | WNOWAIT) == 0 &&
	    info.si_code != CLD_EXITED)
		kill(-c->pid, SIGKILL);
	c->code = child_wait(c->pid);
	c->pid = 0;
	loop_io_close(&c->io);
	c->on_exit(c->arg);
}

int child_adopt(struct child *c, pid_t pid, const struct child_plan *plan, loop_fn *on_exit, void *arg,
		struct err *e)
{
	siginfo_t info;
	if (waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0)
		return err_set(e, -errno, "adopt process %d", pid);
	int pidfd = pidfd_open(pid, 0);
	if (pidfd < 0) {
		int r = err_set(e, -errno, "watch %s", plan->path);
		kill(pid, SIGKILL);
		child_wait(pid);
		return r;
	}
	*c = (struct child){ .pid = pid,
			     .kills_group = plan->own_session && !plan->group_lives_on,
			     .on_exit = on_exit,
			     .arg = arg };
	loop_io_start(&c->io, pidfd, EPOLLIN, on_ended, c);
	return 0;
}

int child_start(struct child *c, const struct child_plan *plan, loop_fn *on_exit, void *arg, struct err *e)
{
	pid_t pid = child_spawn(plan, e);
	return pid < 0 ? pid : child_adopt(c, pid, plan, on_exit, arg, e);
}

static void on_continued(int signo)
{
	(void)signo;
}

void child_resist_stop(int64_t period_ms)
{
	/* The kernel does not repeat a timer whose signal is ignored. */
	sigaction(SIGCONT, &(struct sigaction){ .sa_handler = on_continued, .sa_flags = SA_RESTART }, NULL);
	struct timespec period = { period_ms / 1000, period_ms % 1000 * 1000000 };
	struct sigevent event = { .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGCONT };
	timer_t timer;
	if (timer_create(CLOCK_MONOTONIC, &event, &timer) == 0)
		timer_settime(timer, 0, &(struct itimerspec){ period, period }, NULL);
}

void child_signal(const struct child *c, int signo)
{
	if (c->pid <= 0)
		return;
	CRASH_STEP("signal", "child");
	kill(c->pid, signo);
}

static int read_back(int fd, struct buf *out)
{
	return lseek(fd, 0, SEEK_SET) < 0 ? -errno : file_read_fd(fd, OUTPUT_MAX, out);
}

int child_run(const struct child_plan *plan, const char *input, struct buf *out, struct buf *err,
	      struct err *e)
{
	auto_close int in_fd = file_in_memory(input, input ? strlen(input) : 0);
	auto_close int out_fd = file_in_memory(NULL, 0);
	auto_close int err_fd = file_in_memory(NULL, 0);
	int r = in_fd < 0 ? in_fd : out_fd < 0 ? out_fd : err_fd;
	if (r < 0)
		return err_set(e, r, "prepare to run %s", plan->path);

	struct child_plan captured = *plan;
	captured.in = in_fd;
	captured.out = out_fd;
	captured.err = err ? err_fd : out_fd;
	pid_t pid = child_spawn(&captured, e);
	if (pid < 0)
		return pid;
	int code = child_wait(pid);
	r = read_back(out_fd, out);
	if (r == 0 && err)
		r = read_back(err_fd, err);
	return r < 0 ? err_set(e, r, "read the output of %s", plan->path) : code;
}

char *child_sibling(const char *name)
{
	char own[PATH_MAX];
	ssize_t len = readlink("/proc/self/exe", own, sizeof(own) - 1);
	own[len < 0 ? 0 : len] = '\0';
	return xasprintf("%s/%s", dirname(own), name);
}

const char *child_invoked_as(void)
{
	return (const char *)getauxval(AT_EXECFN); /* NOLINT(performance-no-int-to-ptr) */
}

char *child_find(const char *name, const char *directories)
{
	for (const char *dir = directories; dir && *dir;) {
		size_t len = strcspn(dir, ":");
		auto_free char *path = xasprintf("%.*s/%s", (int)len, dir, name);
		struct stat st;
		if (len && stat(path, &st) == 0 && S_ISREG(st.st_mode) && access(path, X_OK) == 0)
			return TAKE(path);
		dir += len + (dir[len] == ':');
	}
	return NULL;
}
