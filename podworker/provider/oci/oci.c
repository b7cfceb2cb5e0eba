#include "podworker/provider/oci/oci.h"

#include <string.h>

#include "base/mount.h"
#include "podworker/paths.h"
#include "podworker/provider/oci/cgroup.h"
#include "podworker/provider/oci/cni.h"
#include "podworker/provider/oci/exec.h"
#include "podworker/provider/oci/rootfs.h"
#include "podworker/provider/oci/sandbox.h"
#include "podworker/provider/oci/spec.h"
#include "podworker/volume/binds.h"
#include "proto/settings.h"

static int oci_sandbox_up(json *pod, const char *hostname, json *ips, struct err *e)
{
	int r = cgroup_create(pod, e);
	r = r < 0 ? r : sandbox_create(pod, hostname, e);
	auto_free char *netns = sandbox_namespace(pod, "net");
	return r == 0 && netns ? cni_add(pod, netns, ips, e) : r;
}

static int oci_sandbox_down(json *pod, bool for_good, struct err *e)
{
	auto_free char *netns = sandbox_namespace(pod, "net");
	int r = cgroup_remove(NULL, e);
	/* Before a start, a forgotten lease makes the ADD fail, and that leads to a DEL. */
	r = r < 0 ? r : cni_delete(netns, for_good && netns, e);
	r = r < 0 ? r : sandbox_remove(e);
	return r < 0 ? r : rootfs_remove(NULL, e);
}

static bool oci_sandbox_is_up(void)
{
	auto_free char *shm = sandbox_shm();
	return mount_is_point(shm);
}

static void push_option(json *command, const char *option, const char *dir, const char *name)
{
	auto_free char *path = xasprintf("%s/%s", dir, name);
	json_push_str(command, option);
	json_push_str(command, path);
}

/* The runtime's own state goes in the instance's directory and with it, which saves running its `delete`. */
static void compose_command(const struct launch *launch)
{
	json *command = launch->command;
	json_push_str(command, settings.oci_runtime);
	push_option(command, "--root", launch->dir, "runtime");
	push_option(command, "--log", launch->dir, "runtime.log");
	json_push_str(command, "--log-format=json");
	json_push_str(command, "run");
	json_push_str(command, "--detach");
	push_option(command, "--bundle", launch->dir, ".");
	push_option(command, "--pid-file", launch->dir, "pid");
	json_push_str(command, launch->id);
}

static int oci_prepare(const struct launch *launch, struct err *e)
{
	auto_close int root = rootfs_mount(launch->id, launch->image, e);
	if (root < 0)
		return root;
	auto_json json *config = json_new_object();
	auto_free char *path = xasprintf("%s/config.json", launch->dir);
	compose_command(launch);
	auto_free char *volumes = rootfs_volumes_dir(launch->id);
	int r = binds_complete(launch, root, volumes, e);
	r = r < 0 ? r : spec_build(launch, root, config, e);
	return r < 0 ? r : json_save(AT_FDCWD, path, config, FILE_IN_PLACE, e);
}

static int oci_remove(json *pod, const char *id, struct err *e)
{
	(void)pod;
	int r = cgroup_remove(id, e);
	return r < 0 ? r : rootfs_remove(id, e);
}

/* The last error in the runtime's log, which has one JSON object per line. */
static char *oci_start_error(const char *id)
{
	auto_close int dirfd = path_open_instance(id);
	auto_buf struct buf log = { 0 };
	struct err e;
	char *last = NULL;
	file_read(dirfd, "runtime.log", 1 << 20, &log, &e);
	for (char *rest = log.data, *line; (line = strsep(&rest, "\n"));) {
		auto_json json *entry = json_parse(line, strlen(line), &e);
		if (json_str_is(entry, "level", "error") || (!entry && *line))
			str_set(&last, json_str_or(entry, "msg", line));
	}
	return last;
}

const struct provider oci_provider = {
	.name = "oci",
	.sandbox_up = oci_sandbox_up,
	.sandbox_down = oci_sandbox_down,
	.prepare = oci_prepare,
	.remove = oci_remove,
	.exec = exec_start,
	.sandbox_is_up = oci_sandbox_is_up,
	.start_error = oci_start_error,
	.was_oom_killed = cgroup_saw_oom,
};
