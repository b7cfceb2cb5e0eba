#include "podworker/probe/command.h"

#include <poll.h>
#include <sys/param.h>
#include <sys/pidfd.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "podvisor/clock.h"
#include "podvisor/job.h"
#include "podworker/choice.h"
#include "podworker/paths.h"
#include "podworker/probe/kin.h"
#include "podworker/probe/outcome.h"
#include "proto/keeper.h"

#define START_LIMIT_S 120

/* Returns false once nothing more is there. What is beyond the limit is read too, or the writer would block.
 */
static bool read_some(int fd, struct buf *output)
{
	char data[4096];
	ssize_t len = read(fd, data, sizeof(data));
	buf_add(output, data, MIN((size_t)MAX(len, 0), OUTCOME_READ_MAX - output->len));
	return len > 0;
}

static void read_rest(int fd, struct buf *output)
{
	while (output->len < OUTCOME_READ_MAX && read_some(fd, output))
		continue;
}

/* Returns whether it ended in time. */
static bool await_end(int pidfd, int fd, int64_t timeout_ms, struct buf *output)
{
	int64_t due_ms = clock_ms() + timeout_ms;
	struct pollfd waits[] = { { .fd = pidfd, .events = POLLIN }, { .fd = fd, .events = POLLIN } };
	for (;;) {
		int64_t left_ms = timeout_ms ? MAX(due_ms - clock_ms(), 0) : INT32_MAX;
		int ready = poll(waits, COUNT(waits), (int)MIN(left_ms, INT32_MAX));
		if (ready > 0 && waits[0].revents)
			return true;
		if (ready > 0 && !read_some(fd, output) && waits[1].revents & POLLHUP)
			waits[1].fd = -1;
		if (!left_ms)
			return false;
	}
}

/* What a hook has left in the background would die of its next write if nobody read. */
static void await_writers(int fd, struct buf *output)
{
	fcntl(fd, F_SETFL, 0);
	while (read_some(fd, output))
		continue;
}

static void kill_predecessor(int dirfd)
{
	struct keeper_state state = keeper_state_read(dirfd);
	auto_close int pidfd = state.stage == KEEPER_RUNNING ? keeper_open_process(&state) : -1;
	if (pidfd >= 0)
		kin_kill((pid_t)state.pid);
}

static void note_process(int dirfd, pid_t pid)
{
	struct keeper_state state = { .stage = KEEPER_RUNNING,
				      .pid = pid,
				      .pid_ticks = keeper_pid_ticks(pid) };
	struct err e;
	keeper_state_write(dirfd, &state, &e); /* it matters only if this job is killed */
}

static json *see_through(pid_t pid, int fd, int64_t timeout_ms)
{
	auto_buf struct buf output = { 0 };
	auto_close int pidfd = pidfd_open(pid, 0);
	bool in_time = pidfd >= 0 && await_end(pidfd, fd, timeout_ms, &output);
	int status = 0;
	if (!in_time)
		kin_kill(pid);
	if (TEMP_FAILURE_RETRY(waitpid(pid, &status, 0)) < 0 || pidfd < 0)
		return outcome_new(RESULT_ERROR, "the command could not be watched");
	if (!in_time)
		return outcome_new(RESULT_FAILURE, "command timed out after %llds",
				   (long long)timeout_ms / 1000);
	if (!timeout_ms && !status)
		await_writers(fd, &output);
	read_rest(fd, &output);
	if (!status)
		return outcome_new(RESULT_SUCCESS, "%s", "");
	return output.len ? outcome_new(RESULT_FAILURE, "%s", output.data)
			  : outcome_new(RESULT_FAILURE, "command exited with %d", child_code(status));
}

json *command_run(json *pod, const char *id, json *action, const char *dir)
{
	auto_close int dirfd = open(dir, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	int ends[2];
	struct err e;
	kill_predecessor(dirfd);
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) < 0 || pipe2(ends, O_CLOEXEC) < 0) {
		err_set(&e, -errno, "prepare to run a command");
		return outcome_new(RESULT_ERROR, "%s", e.text);
	}
	auto_close int from = ends[0];
	auto_close int to = ends[1];
	fcntl(from, F_SETFL, O_NONBLOCK);
	job_set_limit(START_LIMIT_S);
	auto_free char *instance = path_instance_dir(id);
	struct provider_exec exec = { .pod = pod,
				      .id = id,
				      .dir = instance,
				      .command = json_key(action, "command"),
				      .streams = (int[]){ -1, to, to },
				      .scratch = dir };
	pid_t pid = choice_exec(&exec, &e);
	job_set_limit(0);
	close_if_open(&to);
	if (pid < 0) {
		auto_buf struct buf complaint = { 0 };
		read_rest(from, &complaint);
		return outcome_new(RESULT_ERROR, "%s: %s", e.text, buf_str(&complaint));
	}
	note_process(dirfd, pid);
	return see_through(pid, from, json_int(action, "timeoutMs", 0));
}
