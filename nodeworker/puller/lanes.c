#include "nodeworker/puller/lanes.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/child.h"
#include "proto/settings.h"

struct board {
	atomic_size_t next_job;
	struct outcome {
		int code;
		struct err error;
	} outcomes[LANES_MAX];
};

void *lanes_share(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (memory == MAP_FAILED)
		abort();
	return memory;
}

void lanes_unshare(void *memory, size_t size)
{
	munmap(memory, size);
}

static int take_jobs(const struct lanes_work *work, struct board *board, struct err *e)
{
	int r = 0;
	for (size_t job; r == 0 && (job = atomic_fetch_add(&board->next_job, 1)) < work->jobs;)
		r = work->run(work->arg, job, e);
	return r;
}

static _Noreturn void be_lane(const struct lanes_work *work, struct board *board, size_t lane, pid_t parent)
{
	if (prctl(PR_SET_PDEATHSIG, SIGKILL) < 0 || getppid() != parent)
		_exit(1);
	child_resist_stop(settings.hang_timeout_ms / 3);
	struct outcome *outcome = &board->outcomes[lane];
	int r = work->enter(work->arg, lane, &outcome->error);
	outcome->code = r < 0 ? r : take_jobs(work, board, &outcome->error);
	_exit(0);
}

static int judge(const struct outcome *outcome, int status, struct err *e)
{
	if (status) {
		auto_free char *how = child_describe(child_code(status));
		return err_msg(e, -EINTR, "a process that fetched layers: %s", how);
	}
	if (outcome->code < 0)
		*e = outcome->error;
	return outcome->code;
}

static int await_lanes(pid_t *pids, size_t count, const struct board *board, struct err *e)
{
	int r = 0;
	for (size_t left = count; left;) {
		int status = 0;
		pid_t pid = wait(&status);
		if (pid < 0 && errno != EINTR)
			return err_set(e, -errno, "wait for the processes that fetch layers");
		for (size_t i = 0; i < count; i++) {
			if (pids[i] != pid)
				continue;
			pids[i] = 0;
			left--;
			r = r < 0 ? r : judge(&board->outcomes[i], status, e);
		}
		for (size_t i = 0; r < 0 && i < count; i++)
			if (pids[i])
				kill(pids[i], SIGKILL);
	}
	return r;
}

int lanes_run(const struct lanes_work *work, struct err *e)
{
	struct board *board = lanes_share(sizeof(*board));
	size_t wanted = work->lanes < work->jobs ? work->lanes : work->jobs, count = 0;
	pid_t pids[LANES_MAX] = { 0 }, parent = getpid();
	/* A fork that fails only makes it slower. */
	while (wanted > 1 && count < wanted && count < LANES_MAX && (pids[count] = fork()) >= 0) {
		if (pids[count] == 0)
			be_lane(work, board, count, parent);
		count++;
	}
	int r = count ? await_lanes(pids, count, board, e) : take_jobs(work, board, e);
	lanes_unshare(board, sizeof(*board));
	return r;
}
