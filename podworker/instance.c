#include "podworker/instance.h"

#include <signal.h>
#include <sys/pidfd.h>

#include "base/crash.h"
#include "base/json.h"
#include "podworker/paths.h"
#include "proto/keeper.h"

bool instance_signal(const char *id, int signo)
{
	auto_close int dirfd = path_open_instance(id);
	struct keeper_state state = keeper_state_read(dirfd);
	auto_close int pidfd = state.stage == KEEPER_RUNNING ? keeper_open_process(&state) : -1;
	if (pidfd >= 0 && signo) {
		CRASH_STEP("signal", "container");
		pidfd_send_signal(pidfd, signo, NULL, 0);
	}
	return pidfd >= 0;
}

static int stop_signal(const char *id)
{
	auto_close int dirfd = path_open_instance(id);
	auto_json json *facts = NULL;
	struct err e;
	json_load(dirfd, "facts.json", &facts, &e);
	return (int)json_int(facts, "stopSignal", SIGTERM);
}

bool instances_remain(bool stop)
{
	auto_free char *path = path_instance_dir("");
	auto_dir DIR *dir = opendir(path);
	bool any = false;
	for (const char *id; dir && (id = file_next_name(dir));)
		any |= instance_signal(id, stop ? stop_signal(id) : 0);
	return any;
}
