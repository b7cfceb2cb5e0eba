#include "podworker/provider/oci/runtime.h"

#include <string.h>

#include "base/child.h"
#include "base/memberships.h"
#include "podworker/provider/oci/cgroup.h"
#include "podworker/provider/oci/crowd.h"
#include "podworker/provider/oci/spec.h"
#include "proto/keeper.h"
#include "proto/settings.h"

static void push_option(json *command, const char *option, const char *dir, const char *name)
{
	auto_free char *path = xasprintf("%s/%s", dir, name);
	json_push_str(command, option);
	json_push_str(command, path);
}

void runtime_begin_command(json *command, const char *dir)
{
	json_push_str(command, settings.oci_runtime);
	push_option(command, "--root", dir, "runtime");
	if (cgroup_driver() == CGROUP_SYSTEMD)
		json_push_str(command, "--systemd-cgroup");
}

int runtime_run(json *command, const int streams[3], struct err *e)
{
	auto_close int nowhere = open("/dev/null", O_RDWR | O_CLOEXEC);
	if (nowhere < 0)
		return err_set(e, -errno, "open /dev/null");
	auto_free const char **argv = json_argv(command);
	/* Were it to outlive this job, it could start a process after the next job has cleared up. */
	struct child_plan plan = { .path = argv[0],
				   .argv = argv,
				   .envp = (const char *[]){ "PATH=" CHILD_SYSTEM_PATH, NULL },
				   .in = streams[0] < 0 ? nowhere : streams[0],
				   .out = streams[1] < 0 ? nowhere : streams[1],
				   .err = streams[2] < 0 ? nowhere : streams[2],
				   .dies_with_us = true };
	pid_t pid = child_spawn(&plan, e);
	if (pid < 0)
		return pid;
	/* While it starts up; it moves only its own child. On version 2, it may need no move. */
	if (!cgroup_is_v2())
		memberships_prepare_for_a_move(pid);
	return child_wait(pid);
}

static void compose_command(const struct provider_launch *launch)
{
	json *command = launch->command;
	runtime_begin_command(command, launch->dir);
	push_option(command, "--log", launch->dir, "runtime.log");
	json_push_str(command, "--log-format=json");
	json_push_str(command, "run");
	json_push_str(command, "--detach");
	push_option(command, "--bundle", launch->dir, ".");
	push_option(command, "--pid-file", launch->dir, "pid");
	if (json_flag(launch->container, "tty", false)) {
		json_push_str(command, "--console-socket");
		json_push_str(command, KEEPER_CONSOLE_SOCKET);
	}
	json_push_str(command, launch->id);
}

int runtime_prepare(const struct provider_launch *launch, int root, struct err *e)
{
	auto_json json *config = json_new_object();
	auto_free char *path = xasprintf("%s/config.json", launch->dir);
	int r = spec_build(launch, root, config, e);
	crowd_begin_command(launch);
	compose_command(launch);
	return r < 0 ? r : json_save(AT_FDCWD, path, config, FILE_IN_PLACE, e);
}

int runtime_update(const struct provider_launch *launch, json *resources, struct err *e)
{
	auto_json json *command = json_new_array();
	auto_free char *path = xasprintf("%s/resources.json", launch->dir);
	runtime_begin_command(command, launch->dir);
	json_push_str(command, "update");
	push_option(command, "--resources", launch->dir, "resources.json");
	json_push_str(command, launch->id);
	auto_close int said = file_in_memory(NULL, 0);
	int r = json_save(AT_FDCWD, path, resources, FILE_IN_PLACE, e);
	r = r < 0 ? r : runtime_run(command, (int[]){ -1, -1, said }, e);
	auto_free char *why = r > 0 ? file_last_line(said) : NULL;
	return why ? err_msg(e, -EIO, "the runtime failed: %s", why) : r;
}

char *runtime_error(const char *dir)
{
	auto_free char *path = xasprintf("%s/runtime.log", dir);
	return runtime_logged_error(path);
}

/* The log has one JSON object per line. */
char *runtime_logged_error(const char *path)
{
	auto_buf struct buf log = { 0 };
	struct err e;
	char *last = NULL;
	file_read(AT_FDCWD, path, 1 << 20, &log, &e);
	for (char *rest = log.data, *line; (line = strsep(&rest, "\n"));) {
		auto_json json *entry = json_parse(line, strlen(line), &e);
		if (json_str_is(entry, "level", "error") || (!entry && *line))
			str_set(&last, json_str_or(entry, "msg", line));
	}
	return last;
}
