#include "supervisor/host.h"

#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/child.h"
#include "base/log.h"
#include "proto/settings.h"

static int check_programs(struct err *e)
{
	static const char *const programs[] = { "podvisor-watcher",    "podvisor-patcher",
						"podvisor-nodeworker", "podvisor-puller",
						"podvisor-podworker",  "podvisor-keeper" };
	for (size_t i = 0; i < COUNT(programs); i++) {
		auto_free char *path = child_sibling(programs[i]);
		if (access(path, X_OK) < 0)
			return err_set(e, -errno, "%s belongs beside podvisor", path);
	}
	return 0;
}

/* The watcher does it, so that the supervisor needs no TLS library and never holds a credential. */
static int check_kubeconfig(struct err *e)
{
	auto_free char *path = child_sibling("podvisor-watcher");
	auto_free char *option = xasprintf("--check=%s", settings.kubeconfig);
	auto_buf struct buf said = { 0 };
	struct child_plan plan = { .path = path,
				   .argv = (const char *[]){ "podvisor-watcher", option, NULL } };
	int code = child_run(&plan, NULL, &said, NULL, e);
	if (code <= 0)
		return code;
	if (!said.len)
		return err_msg(e, -EINVAL, "%s: the check ended with status %d", settings.kubeconfig, code);
	return err_msg(e, -EINVAL, "%.*s", (int)strcspn(said.data, "\n"), said.data);
}

static char *find_program(const char *name)
{
	if (strchr(name, '/'))
		return access(name, X_OK) == 0 ? realpath(name, NULL) : NULL;
	char *path = child_find(name, getenv("PATH"));
	return path ? path : child_find(name, CHILD_SYSTEM_PATH);
}

static bool may_lock_any_memory(void)
{
	struct rlimit before, unlimited = { RLIM_INFINITY, RLIM_INFINITY };
	return getrlimit(RLIMIT_MEMLOCK, &before) == 0 && setrlimit(RLIMIT_MEMLOCK, &unlimited) == 0 &&
	       setrlimit(RLIMIT_MEMLOCK, &before) == 0;
}

/* Why crun 1.8 would start no container here, or NULL. */
static const char *obstacle_to_crun(void)
{
	auto_free char *beside_v1 = file_first_line("/sys/fs/cgroup/unified/cgroup.controllers");
	if (beside_v1 && *beside_v1)
		return "controllers are split between cgroup v1 and v2";
	/* It insists on that to load the device filter, which we will not do without. */
	if (file_exists(AT_FDCWD, "/sys/fs/cgroup/cgroup.controllers") && !may_lock_any_memory())
		return "RLIMIT_MEMLOCK cannot be raised";
	return NULL;
}

static char *find_runtime(void)
{
	const char *obstacle = obstacle_to_crun();
	char *preferred = find_program(obstacle ? "runc" : "crun");
	if (preferred)
		return preferred;
	char *other = find_program(obstacle ? "crun" : "runc");
	if (other && obstacle)
		log_warn("crun may fail here, since %s: install runc", obstacle);
	return other;
}

static int choose_runtime(struct err *e)
{
	static char *chosen;
	chosen = *settings.oci_runtime ? find_program(settings.oci_runtime) : find_runtime();
	if (!chosen && *settings.oci_runtime)
		return err_msg(e, -ENOENT, "--oci-runtime: cannot execute \"%s\"", settings.oci_runtime);
	if (!chosen)
		return err_msg(e, -ENOENT,
			       "no OCI runtime found: install crun or runc, or give --oci-runtime");
	settings.oci_runtime = chosen;
	return 0;
}

/* The lock is held until we exit. */
static int claim_directory(const char *path, struct err *e)
{
	int r = file_make_dirs(AT_FDCWD, path, 0755, e);
	if (r < 0)
		return geteuid() ? err_wrap(e, r, "podvisor needs root") : r;
	auto_free char *lock = xasprintf("%s/%s", path, path == settings.run_dir ? "run.lock" : "state.lock");
	auto_close int fd = open(lock, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	if (fd < 0 || chmod(path, 0700) < 0)
		return err_set(e, -errno, "take over %s", path);
	if (flock(fd, LOCK_EX | LOCK_NB) < 0)
		return errno == EWOULDBLOCK ? err_msg(e, -EBUSY, "another podvisor is using %s", path)
					    : err_set(e, -errno, "lock %s", lock);
	(void)TAKE_FD(fd);
	return 0;
}

/* Each pod costs descriptors in every role. The hard limit stays: raising it needs CAP_SYS_RESOURCE. */
static void raise_descriptor_limit(void)
{
	struct rlimit limit;
	if (getrlimit(RLIMIT_NOFILE, &limit) < 0)
		return;
	limit.rlim_cur = limit.rlim_max;
	setrlimit(RLIMIT_NOFILE, &limit);
}

int host_prepare(struct err *e)
{
	umask(022);
	raise_descriptor_limit();
	int r = check_programs(e);
	r = r < 0 ? r : check_kubeconfig(e);
	r = r < 0 ? r : choose_runtime(e);
	r = r < 0 ? r : claim_directory(settings.state_dir, e);
	r = r < 0 ? r : claim_directory(settings.run_dir, e);
	return r < 0 ? r : settings_save(e);
}
