#include "podworker/provider/oci/pause.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/crash.h"
#include "base/text.h"
#include "podvisor/operator.h"
#include "podworker/provider/oci/rootfs.h"
#include "podworker/provider/oci/runtime.h"
#include "podworker/provider/oci/sandbox.h"

#define NAME "pause"

/* The pod and container that it runs as. Being critical gives it the lowest OOM score. */
static const char description[] =
	"{\"pod\": {\"spec\": {\"priorityClassName\": \"system-node-critical\"}},"
	" \"process\": {\"command\": [\"/" NAME "\"]},"
	" \"container\": {\"securityContext\": {"
	"  \"runAsUser\": 65535, \"runAsGroup\": 65535, \"capabilities\": {\"drop\": [\"ALL\"]},"
	"  \"allowPrivilegeEscalation\": false, \"readOnlyRootFilesystem\": true,"
	"  \"seccompProfile\": {\"type\": \"RuntimeDefault\"}}}}";

static char *bundle_path(const char *name)
{
	return xasprintf("%s/" NAME "%s", op_run_dir(), name);
}

/* A link in its directory of /proc, to free. */
static char *namespace_link(const char *name)
{
	auto_free char *path = bundle_path("/pid");
	auto_free char *pid = file_first_line(path);
	return xasprintf("/proc/%s/ns/%s", text_consists_of(pid, "0123456789") ? pid : "0", name);
}

static int run(const struct provider_launch *launch, struct err *e)
{
	CRASH_STEP("run", NAME);
	int r = runtime_run(launch->command, (int[]){ -1, -1, -1 }, e);
	if (r <= 0)
		return r;
	auto_free char *why = runtime_error(launch->dir);
	return err_msg(e, -EIO, "%s", why ? why : "the runtime failed");
}

static int start(json *pod, struct err *e)
{
	auto_free char *dir = bundle_path("");
	auto_free char *root_path = bundle_path("/" ROOTFS_NAME);
	auto_free char *program = child_sibling("podvisor-" NAME);
	auto_json json *parts = json_parse(description, strlen(description), e);
	struct provider_launch launch = { .pod = json_key(parts, "pod"),
					  .container = json_key(parts, "container"),
					  .process = json_key(parts, "process"),
					  .id = NAME,
					  .dir = dir,
					  .mounts = json_put_array(parts, "mounts"),
					  .command = json_put_array(parts, "command"),
					  .facts = json_put_object(parts, "facts"),
					  .warnings = json_put_array(parts, "warnings") };
	/* These decide its cgroup and its other namespaces. */
	json_share(launch.pod, "status", json_key(pod, "status"));
	json_share(json_key(launch.pod, "spec"), "hostNetwork", json_at(pod, "spec.hostNetwork"));
	json_share(json_key(launch.pod, "spec"), "hostIPC", json_at(pod, "spec.hostIPC"));
	provider_add_mount(launch.mounts, program, "/" NAME, true);

	int r = file_make_dirs(AT_FDCWD, root_path, 0755, e);
	if (r < 0)
		return r;
	auto_close int root = open(root_path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	if (root < 0 || fchmod(root, 0755) < 0) /* whatever our umask */
		return err_set(e, -errno, "open %s", root_path);
	r = runtime_prepare(&launch, root, e);
	return r < 0 ? r : run(&launch, e);
}

int pause_start(json *pod, struct err *e)
{
	auto_free char *pin = sandbox_namespace(pod, "pid");
	if (!pin)
		return 0;
	int r = start(pod, e);
	if (r < 0)
		return err_wrap(e, r, "start process 1 of the shared PID namespace");
	auto_free char *link = namespace_link("pid");
	return sandbox_pin(link, "pid", e);
}

int pause_remove(struct err *e)
{
	auto_free char *dir = bundle_path("");
	return file_remove_tree(AT_FDCWD, dir, e);
}

/*
 * This link goes as soon as a process begins to exit, before the kernel kills the rest of
 * its namespace. A later process with that pid is in another namespace than the pinned one.
 */
bool pause_is_lost(json *pod)
{
	auto_free char *pin = sandbox_namespace(pod, "pid");
	if (!pin)
		return false;
	auto_free char *link = namespace_link("pid_for_children");
	struct stat pinned, its;
	if (stat(pin, &pinned) < 0 || stat(link, &its) < 0)
		return errno == ENOENT || errno == ESRCH;
	return pinned.st_ino != its.st_ino;
}
