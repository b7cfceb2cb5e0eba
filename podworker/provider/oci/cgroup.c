#include "podworker/provider/oci/cgroup.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/crash.h"
#include "base/procfs.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "podvisor/operator.h"
#include "podworker/paths.h"
#include "podworker/provider/oci/slice.h"
#include "proto/keeper.h"

#define KILL_PATIENCE_MS SECONDS(10)
#define OOM_BASELINE "oom-kills"

static char *mark_path(void)
{
	return xasprintf("%s/" LAYOUT_SYSTEMD_MARK, op_run_dir());
}

int cgroup_choose_driver(struct err *e)
{
	auto_free char *mark = mark_path();
	return layout_driver() == CGROUP_SYSTEMD ? file_write(AT_FDCWD, mark, NULL, 0, 0600, FILE_IN_PLACE, e)
						 : 0;
}

enum cgroup_driver cgroup_driver(void)
{
	return layout_driver_of(op_uid());
}

static char *path_in_class(enum cgroup_driver driver, enum qos qos, const char *id)
{
	auto_free char *own = layout_pod_cgroup(driver, qos, op_uid());
	return id ? layout_instance_cgroup(own, id) : TAKE(own);
}

char *cgroup_path(json *pod, const char *id)
{
	return path_in_class(cgroup_driver(), layout_qos_of(pod), id);
}

/* A scope's name must be the only one on the machine, and every pod's pause process has the same id. */
char *cgroup_runtime_path(json *pod, const char *id)
{
	if (cgroup_driver() == CGROUP_FS)
		return cgroup_path(pod, id);
	auto_free char *own = cgroup_path(pod, NULL);
	return xasprintf("%s:" LAYOUT_SCOPE_PREFIX ":%s%s", strrchr(own, '/') + 1, id,
			 strlen(id) == KEEPER_ID_LEN ? "" : op_uid());
}

char *cgroup_file(const char *group, struct knob knob)
{
	return cgroup_is_v2() ? xasprintf(CGROUPFS "/.%s/%s", group, knob.v2)
			      : xasprintf(CGROUPFS "/%s%s/%s", knob.controller, group, knob.v1);
}

char *cgroup_dir_of(const char *group, const char *controller)
{
	return xasprintf(CGROUPFS "/%s%s", cgroup_is_v2() ? "." : controller, group);
}

char *cgroup_dir(json *pod, const char *controller)
{
	auto_free char *group = cgroup_path(pod, NULL);
	return cgroup_dir_of(group, controller);
}

char *cgroup_knob_path(json *pod, struct knob knob)
{
	auto_free char *group = cgroup_path(pod, NULL);
	return cgroup_file(group, knob);
}

bool cgroup_has_knob(json *pod, struct knob knob)
{
	auto_free char *path = cgroup_knob_path(pod, knob);
	return file_exists(AT_FDCWD, path);
}

/*
 * On v2 each parent must pass a controller down, which one that holds processes cannot. There,
 * memory is refused, but cpu or pids would be taken, and make every cgroup below unusable.
 */
static void delegate(const char *path, const char *const *controllers)
{
	for (const char *end = path + strlen(CGROUPFS); end; end = strchr(end + 1, '/')) {
		auto_free char *control = xasprintf("%.*s/cgroup.subtree_control", (int)(end - path), path);
		struct err e;
		if (file_poke(control, "+memory", &e) == -EBUSY)
			continue;
		for (const char *const *name = controllers; *name; name++) {
			auto_free char *order = xasprintf("+%s", *name);
			if (!text_equal(*name, "memory"))
				file_poke(control, order, &e);
		}
	}
}

static int create_in(json *pod, const char *controller, struct err *e)
{
	auto_free char *hierarchy = xasprintf(CGROUPFS "/%s/cgroup.procs", controller);
	auto_free char *dir = cgroup_dir(pod, controller);
	if (!file_exists(AT_FDCWD, hierarchy))
		return 0;
	CRASH_STEP("cgroup-create", "pod");
	return file_make_dirs(AT_FDCWD, dir, 0755, e);
}

int cgroup_create(json *pod, const char *const *controllers, struct err *e)
{
	auto_free char *group = cgroup_path(pod, NULL);
	int r = cgroup_driver() == CGROUP_SYSTEMD ? slice_start(group, e) : 0;
	if (r < 0 || !cgroup_is_v2()) {
		for (; r == 0 && *controllers; controllers++)
			r = create_in(pod, *controllers, e);
		return r;
	}
	auto_free char *own = cgroup_knob_path(pod, (struct knob){ .v2 = "" });
	r = create_in(pod, ".", e);
	if (r == 0)
		delegate(own, controllers);
	return r;
}

/* -1 if the group has gone. */
static int64_t count_oom_kills(json *pod, const char *id)
{
	auto_free char *group = cgroup_path(pod, id);
	auto_free char *dir = cgroup_dir_of(group, "memory");
	return procfs_number(dir, cgroup_is_v2() ? "memory.events" : "memory.oom_control", "oom_kill");
}

void cgroup_await_oom(json *pod, const char *id)
{
	if (cgroup_driver() != CGROUP_SYSTEMD)
		return;
	auto_close int dirfd = path_open_instance(id);
	auto_free char *text = xasprintf("%lld\n", (long long)count_oom_kills(pod, NULL));
	file_write(dirfd, OOM_BASELINE, text, strlen(text), 0600, FILE_IN_PLACE, &(struct err){ "" });
}

/* systemd removes a scope as soon as it is empty. Then only the pod's count can tell, and only on v2. */
bool cgroup_saw_oom(json *pod, const char *id)
{
	int64_t own = count_oom_kills(pod, id);
	if (own >= 0 || cgroup_driver() != CGROUP_SYSTEMD)
		return own > 0;
	auto_free char *dir = path_instance_dir(id);
	auto_close int dirfd = path_open_instance(id);
	int64_t before = procfs_number(dir, OOM_BASELINE, "");
	return before >= 0 && count_oom_kills(pod, NULL) > before &&
	       keeper_state_read(dirfd).code == 128 + SIGKILL;
}

static void kill_members(const char *path)
{
	auto_free char *at_once = xasprintf("%s/cgroup.kill", path);
	auto_free char *list = xasprintf("%s/cgroup.procs", path);
	auto_buf struct buf pids = { 0 };
	struct err e;
	if (file_poke(at_once, "1", &e) == 0 || file_read(AT_FDCWD, list, 64 << 20, &pids, &e) < 0)
		return;
	for (char *rest = pids.data, *line; (line = strsep(&rest, "\n"));) {
		int64_t pid;
		if (text_to_int(line, &pid) == 0 && pid > 0)
			kill((pid_t)pid, SIGKILL);
	}
}

/* On v1, every runtime uses the devices controller. */
void cgroup_kill(json *pod, const char *id)
{
	auto_free char *group = cgroup_path(pod, id);
	auto_free char *path =
		cgroup_file(group, (struct knob){ .controller = "devices", .v1 = "", .v2 = "" });
	if (*id)
		kill_members(path);
}

/* One try: -EBUSY while something in it lives. */
static int remove_group(const char *path)
{
	if (rmdir(path) == 0 || errno == ENOENT || errno == ENOTDIR)
		return 0;
	if (errno != EBUSY)
		return -errno;
	kill_members(path);
	auto_dir DIR *dir = opendir(path);
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		auto_free char *child = xasprintf("%s/%s", path, entry->d_name);
		if (entry->d_type == DT_DIR && !text_equal(entry->d_name, ".") &&
		    !text_equal(entry->d_name, ".."))
			remove_group(child);
	}
	return rmdir(path) == 0 || errno == ENOENT ? 0 : -errno;
}

/* The pod's class may be unknown by now, so each is tried. */
static int remove_from(const char *hierarchy, enum cgroup_driver driver, const char *id, struct err *e)
{
	for (enum qos qos = 0; qos < QOS_COUNT; qos++) {
		auto_free char *group = path_in_class(driver, qos, id);
		auto_free char *path = xasprintf(CGROUPFS "/%s%s", hierarchy, group);
		int64_t deadline_ms = clock_ms() + KILL_PATIENCE_MS;
		struct backoff backoff = { 0 };
		CRASH_STEP("cgroup-remove", file_exists(AT_FDCWD, path) ? id ? "container" : "pod" : NULL);
		int r;
		while ((r = remove_group(path)) == -EBUSY && clock_ms() < deadline_ms)
			usleep((useconds_t)backoff_next(&backoff, 1, 100) * 1000);
		if (r < 0)
			return err_set(e, r, "remove cgroup %s", path);
	}
	return 0;
}

static int remove_everywhere(enum cgroup_driver driver, const char *id, struct err *e)
{
	if (cgroup_is_v2())
		return remove_from(".", driver, id, e);
	auto_dir DIR *dir = opendir(CGROUPFS);
	int r = 0;
	for (const char *hierarchy; r == 0 && dir && (hierarchy = file_next_name(dir));)
		r = remove_from(hierarchy, driver, id, e);
	return r;
}

int cgroup_remove(const char *id, struct err *e)
{
	enum cgroup_driver driver = cgroup_driver();
	int r = remove_everywhere(driver, id, e);
	if (driver != CGROUP_SYSTEMD)
		return r;
	/* A scope's name does not tell its class. */
	for (enum qos qos = 0; r == 0 && qos < (id ? 1 : QOS_COUNT); qos++) {
		auto_free char *group = path_in_class(driver, qos, id);
		r = slice_stop(group, e);
	}
	return r;
}

int cgroup_forget_driver(struct err *e)
{
	auto_free char *mark = mark_path();
	return file_remove_tree(AT_FDCWD, mark, e);
}
