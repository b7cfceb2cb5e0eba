#include "podworker/keeper/instances.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/prctl.h>
#include <sys/queue.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "base/crash.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/keeper/bell.h"
#include "proto/keeper.h"

#define LAUNCH_LIMIT_MS SECONDS(120)
#define LOCK_POLL_MS 20
#define CLAIM_RETRY_MS 250
#define CODE_UNKNOWN 255

struct instance {
	char *id;
	int dirfd, order_fd;
	struct keeper_state state;
	char *obstacle;     /* why it must not be launched */
	int64_t overdue_ms; /* when to give up on the launcher of an earlier keeper */
	pid_t launcher;
	bool is_our_child;
	struct venue venue;
	struct loop_io process; /* only for a container that is not our child */
	struct loop_timer timer;
	LIST_ENTRY(instance) link;
};

static LIST_HEAD(, instance) instances;
static void (*changed)(void);

/* Children that ended while a launcher ran: one may be a container whose pid we do not know yet. */
static struct stray {
	pid_t pid;
	int code;
} * strays;
static size_t stray_count;

static void instance_free(struct instance *in)
{
	LIST_REMOVE(in, link);
	close_if_open(&in->dirfd);
	free(in->id);
	free(in->obstacle);
	free(in);
}

static void save(void *arg)
{
	struct instance *in = arg;
	struct err e;
	loop_timer_stop(&in->timer);
	int r = keeper_state_write(in->dirfd, &in->state, &e);
	if (r < 0 && r != -ENOENT) { /* without its directory, nobody wants to know */
		static int64_t next_complaint;
		if (log_is_due(&next_complaint))
			bell_warn("FailedKeeper", "Cannot record the start or end of container %s: %s",
				  in->id, e.text);
		loop_timer_in(&in->timer, SECONDS(1), save, in);
		return;
	}
	if (in->state.stage != KEEPER_RUNNING)
		instance_free(in);
	changed();
}

static void close_streams(struct instance *in)
{
	output_stop(&in->venue.output);
	inlet_close(&in->venue.inlet);
	audience_dismiss(&in->venue);
}

static void end(struct instance *in, enum keeper_stage stage, int code)
{
	close_streams(in);
	loop_io_close(&in->process);
	close_if_open(&in->order_fd);
	in->state.stage = stage;
	in->state.code = code;
	in->state.finished_s = clock_wall_s();
	in->state.finished_ms = clock_ms();
	save(in);
}

static void attend(void *arg);

/* For one that was withdrawn, or is none of our business after all. */
static void forget(struct instance *in)
{
	loop_timer_stop(&in->timer);
	close_streams(in);
	close_if_open(&in->order_fd);
	instance_free(in);
	changed();
}

static void fail(struct instance *in, const char *why)
{
	struct err e;
	file_write(in->dirfd, "error", why, strlen(why), 0600, FILE_ATOMIC, &e);
	if (keeper_order_claim(in->dirfd) == 0)
		end(in, KEEPER_START_FAILED, 0);
	else
		loop_timer_in(&in->timer, CLAIM_RETRY_MS, attend, in);
}

/* Take the pid that the launcher wrote. */
static bool read_pid(struct instance *in)
{
	auto_buf struct buf text = { 0 };
	struct err e;
	if (file_read(in->dirfd, "pid", 32, &text, &e) < 0)
		return false;
	in->state.pid = strtol(text.data, NULL, 10);
	in->state.pid_ticks = keeper_pid_ticks(in->state.pid);
	in->state.started_s = clock_wall_s();
	in->state.started_ms = clock_ms();
	in->state.stage = KEEPER_RUNNING;
	return in->state.pid > 0;
}

static void read_terminal(struct instance *in)
{
	if (in->venue.inlet.terminal >= 0)
		output_add_terminal(&in->venue.output, in->venue.inlet.terminal);
}

/* It runs. */
static void check_terminal(const struct instance *in)
{
	if (inlet_lacks_terminal(&in->venue.inlet))
		bell_warn("TerminalLost",
			  "Container %s has lost its terminal: it has no input or output until it restarts",
			  in->id);
}

static void on_launched(struct instance *in, int code)
{
	in->launcher = 0;
	enum keeper_stage stage = keeper_state_read(in->dirfd).stage;
	if (stage < KEEPER_CLAIMED) { /* the command did not run */
		loop_timer_in(&in->timer, stage == KEEPER_ORDERED ? CLAIM_RETRY_MS : 0, attend, in);
		return;
	}
	close_if_open(&in->order_fd);
	inlet_launched(&in->venue.inlet);
	read_terminal(in);
	if (code != 0 || !read_pid(in)) {
		end(in, KEEPER_START_FAILED, code);
		return;
	}
	for (size_t i = 0; i < stray_count; i++) {
		if (strays[i].pid == in->state.pid) {
			end(in, KEEPER_EXITED, strays[i].code);
			return;
		}
	}
	check_terminal(in);
	save(in);
}

static void on_child_ended(pid_t pid, int code)
{
	bool launching = false;
	for (struct instance *in = LIST_FIRST(&instances); in; in = LIST_NEXT(in, link)) {
		if (in->launcher == pid) {
			on_launched(in, code);
			return;
		}
		if (in->is_our_child && in->state.stage == KEEPER_RUNNING && in->state.pid == pid) {
			end(in, KEEPER_EXITED, code);
			return;
		}
		launching |= in->launcher != 0;
	}
	if (launching) {
		strays = xrealloc(strays, stray_count + 1, sizeof(*strays));
		strays[stray_count++] = (struct stray){ pid, code };
	}
}

static void on_sigchld(void *unused)
{
	(void)unused;
	int status;
	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		on_child_ended(pid, child_code(status));
	for (const struct instance *in = LIST_FIRST(&instances); in; in = LIST_NEXT(in, link))
		if (in->launcher)
			return;
	stray_count = 0;
}

static void on_launch_overdue(void *arg)
{
	const struct instance *in = arg;
	if (in->launcher > 0)
		kill(in->launcher, SIGKILL);
}

/* The child claims, so that a keeper's death leaves either an order or a command that runs. */
static int claiming_dirfd;

static bool claim_in_child(void)
{
	CRASH_POINT(NULL, "claim", "order", "before");
	return keeper_order_claim(claiming_dirfd) == 0;
}

static int spawn_launcher(struct instance *in, struct keeper_order *order, struct err *e)
{
	auto_close int stdin_fd = inlet_prepare(&in->venue.inlet, order, e);
	if (stdin_fd < 0)
		return stdin_fd;
	auto_close int stdout_fd = keeper_open_fifo(in->dirfd, "stdout", 0);
	auto_close int stderr_fd = keeper_open_fifo(in->dirfd, "stderr", 0);
	if (stdout_fd < 0 || stderr_fd < 0)
		return err_set(e, -errno, "open the container's FIFOs");
	/* Nothing of our environment, such as NOTIFY_SOCKET or LISTEN_FDS, may steer the runtime. */
	struct child_plan plan = { .path = order->argv[0],
				   .argv = order->argv,
				   .envp = (const char *[]){ "PATH=" CHILD_SYSTEM_PATH, NULL },
				   .in = stdin_fd,
				   .out = stdout_fd,
				   .err = stderr_fd,
				   .extra = in->order_fd,
				   .last_step = claim_in_child };
	claiming_dirfd = in->dirfd;
	pid_t pid = child_spawn(&plan, e);
	if (pid < 0)
		return pid;
	in->launcher = pid;
	in->is_our_child = true;
	loop_timer_in(&in->timer, LAUNCH_LIMIT_MS, on_launch_overdue, in);
	return 0;
}

static void launch(struct instance *in)
{
	unlinkat(in->dirfd, "error", 0); /* of a keeper that died before it could claim */
	struct keeper_order order;
	struct err e;
	if (keeper_order_read(in->order_fd, &order, &e) < 0 || spawn_launcher(in, &order, &e) < 0)
		fail(in, e.text);
	keeper_order_free(&order);
}

static void on_foreign_exit(void *arg)
{
	end(arg, KEEPER_LOST, 0);
}

/* It may have been started by ourselves, before an upgrade. If it has ended, SIGCHLD is still to come. */
static void take_over(struct instance *in)
{
	close_if_open(&in->order_fd);
	auto_close int pidfd = keeper_open_process(&in->state);
	if (pidfd < 0) {
		end(in, KEEPER_LOST, 0);
		return;
	}
	siginfo_t info;
	in->is_our_child = waitid(P_PID, (id_t)in->state.pid, &info, WEXITED | WNOHANG | WNOWAIT) == 0;
	if (!in->is_our_child)
		loop_io_start(&in->process, TAKE_FD(pidfd), EPOLLIN, on_foreign_exit, in);
	check_terminal(in);
	save(in);
}

/* The launcher of an earlier keeper has ended, and nobody saw how. */
static void follow_launch(struct instance *in)
{
	if (!read_pid(in))
		end(in, KEEPER_START_FAILED, CODE_UNKNOWN);
	else if (!keeper_pid_is_instance(in->state.pid, in->id))
		end(in, KEEPER_LOST, 0);
	else
		take_over(in);
}

/* Go on from wherever the files say that it is. Only with the lock do they hold still. */
static void attend(void *arg)
{
	struct instance *in = arg;
	bool is_busy = flock(in->order_fd, LOCK_EX | LOCK_NB) < 0;
	in->state = keeper_state_read(in->dirfd);
	if (in->state.stage == KEEPER_NO_ORDER || in->state.stage > KEEPER_RUNNING)
		forget(in);
	else if (in->state.stage == KEEPER_RUNNING)
		take_over(in);
	else if (is_busy && clock_ms() < in->overdue_ms)
		loop_timer_in(&in->timer, LOCK_POLL_MS, attend, in);
	else if (in->state.stage == KEEPER_CLAIMED)
		follow_launch(in);
	else if (is_busy || in->obstacle)
		fail(in, in->obstacle ? in->obstacle : "the launcher of an earlier keeper is stuck");
	else
		launch(in);
}

static void take_on(const char *id, int dirfd, int order_fd)
{
	struct instance *in = xcalloc(1, sizeof(*in));
	*in = (struct instance){ .id = xstrdup(id),
				 .dirfd = dirfd,
				 .order_fd = order_fd,
				 .overdue_ms = clock_ms() + LAUNCH_LIMIT_MS };
	LIST_INSERT_HEAD(&instances, in, link);

	struct keeper_order order;
	struct err e;
	if (keeper_order_read(order_fd, &order, &e) < 0 ||
	    output_start(&in->venue.output, dirfd, order.log_path, &e) < 0) {
		log_warn("container %s: %s", id, e.text);
		in->obstacle = xstrdup(e.text);
	}
	inlet_open(&in->venue.inlet, in->id, dirfd, &order);
	keeper_order_free(&order);
	read_terminal(in);
	audience_resume(&in->venue);
	attend(in);
}

static struct instance *find(const char *id)
{
	for (struct instance *in = LIST_FIRST(&instances); in; in = LIST_NEXT(in, link))
		if (text_equal(in->id, id))
			return in;
	return NULL;
}

struct venue *instances_find_venue(const char *id)
{
	struct instance *in = find(id);
	return in && in->state.stage == KEEPER_RUNNING ? &in->venue : NULL;
}

void instances_scan(void)
{
	auto_dir DIR *dir = opendir(KEEPER_INSTANCES);
	for (const char *id; dir && (id = file_next_name(dir));) {
		auto_close int fd =
			find(id) ? -1 : openat(dirfd(dir), id, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
		struct keeper_state state = keeper_state_read(fd);
		if (state.stage == KEEPER_NO_ORDER || state.stage > KEEPER_RUNNING)
			continue;
		int order_fd = keeper_order_open(fd);
		if (order_fd >= 0)
			take_on(id, TAKE_FD(fd), order_fd);
	}
}

bool instances_any(void)
{
	return !LIST_EMPTY(&instances);
}

bool instances_are_settled(void)
{
	for (const struct instance *in = LIST_FIRST(&instances); in; in = LIST_NEXT(in, link))
		if (in->launcher || loop_timer_running(&in->timer))
			return false;
	return true;
}

void instances_each_fd(parcel_fn *visit, void *arg)
{
	for (const struct instance *in = LIST_FIRST(&instances); in; in = LIST_NEXT(in, link)) {
		const struct output *output = &in->venue.output;
		for (size_t i = 0; i < COUNT(output->streams); i++)
			if (output->streams[i].io.fn)
				visit(output->streams[i].io.fd, NULL, arg);
		inlet_each_fd(&in->venue.inlet, visit, arg);
	}
}

void instances_start(void (*on_change)(void))
{
	changed = on_change;
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	loop_on_signal(SIGCHLD, on_sigchld, NULL);
}
