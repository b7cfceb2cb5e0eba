#include "podworker/instance.h"

#include <signal.h>
#include <sys/param.h>
#include <sys/pidfd.h>

#include "base/crash.h"
#include "podvisor/clock.h"
#include "podvisor/operator.h"
#include "podworker/choice.h"
#include "podworker/fifos.h"
#include "podworker/life.h"
#include "podworker/paths.h"
#include "proto/keeper.h"

#define STRAYS_VERSION 1
#define POLL_MS 100

bool instance_signal(const char *id, int signo)
{
	auto_close int dirfd = path_open_instance(id);
	struct keeper_state state = keeper_state_read(dirfd);
	auto_close int pidfd = state.stage == KEEPER_RUNNING ? keeper_open_process(&state) : -1;
	if (pidfd >= 0 && signo) {
		fifos_hold(); /* it may have no keeper yet, and its last words must wait for one */
		CRASH_STEP("signal", "container");
		if (choice_provider()->signal)
			choice_provider()->signal(choice_pod(), id, (pid_t)state.pid, signo);
		else
			pidfd_send_signal(pidfd, signo, NULL, 0);
	}
	return pidfd >= 0;
}

static int stop_signal(const char *id)
{
	auto_close int dirfd = path_open_instance(id);
	auto_json json *facts = NULL;
	struct err e;
	json_load(dirfd, KEEPER_FACTS, &facts, &e);
	return (int)json_int(facts, "stopSignal", SIGTERM);
}

static bool any_runs(bool stop)
{
	auto_free char *path = path_instance_dir("");
	auto_dir DIR *dir = opendir(path);
	bool any = false;
	for (const char *id; dir && (id = file_next_name(dir));)
		any |= instance_signal(id, stop ? stop_signal(id) : 0);
	return any;
}

bool instances_any_runs(void)
{
	return any_runs(false);
}

static int64_t agree_on_deadline(int64_t own_ms)
{
	auto_free char *path = xasprintf("%s/strays.json", op_run_dir());
	auto_json json *saved = NULL;
	struct err e;
	if (json_load(AT_FDCWD, path, &saved, &e) == 0 && json_int(saved, "version", 0) == STRAYS_VERSION)
		return MIN(own_ms, json_int(saved, "killAtMs", own_ms));
	json_replace(&saved, json_new_object());
	json_put_int(saved, "version", STRAYS_VERSION);
	json_put_int(saved, "killAtMs", own_ms);
	json_save(AT_FDCWD, path, saved, FILE_ATOMIC, &e); /* without it, a successor's grace starts afresh */
	return own_ms;
}

bool instances_have_time(int64_t *kill_at_ms, int64_t grace_ms)
{
	int64_t latest_ms = clock_ms() + MAX(grace_ms, LIFE_MIN_GRACE_MS);
	if (!any_runs(!*kill_at_ms))
		return false;
	*kill_at_ms = *kill_at_ms ? MIN(*kill_at_ms, latest_ms) : agree_on_deadline(latest_ms);
	op_wake_at(clock_ms() + POLL_MS);
	return clock_ms() < *kill_at_ms;
}
