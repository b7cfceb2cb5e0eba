#include "podworker/provider/oci/cgroup.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/backoff.h"
#include "base/crash.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "podvisor/operator.h"
#include "proto/layout.h"

#define KILL_PATIENCE_MS SECONDS(10)

static const struct {
	const char *qos, *directory;
} classes[] = { { "BestEffort", "/besteffort" }, { "Burstable", "/burstable" }, { "Guaranteed", "" } };

static char *path_in_class(size_t qos, const char *id)
{
	auto_free char *pods = layout_pods_cgroup();
	return xasprintf("%s%s/pod%s%s%s", pods, classes[qos].directory, op_uid(), id ? "/" : "",
			 id ? id : "");
}

char *cgroup_path(json *pod, const char *id)
{
	size_t qos = COUNT(classes) - 1;
	while (qos && !json_str_is(pod, "status.qosClass", classes[qos].qos))
		qos--;
	return path_in_class(qos, id);
}

char *cgroup_dir(json *pod, const char *controller)
{
	auto_free char *group = cgroup_path(pod, NULL);
	return xasprintf(CGROUPFS "/%s%s", cgroup_is_v2() ? "." : controller, group);
}

char *cgroup_knob_path(json *pod, struct knob knob)
{
	auto_free char *dir = cgroup_dir(pod, knob.controller);
	return xasprintf("%s/%s", dir, cgroup_is_v2() ? knob.v2 : knob.v1);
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
	int r = 0;
	if (!cgroup_is_v2()) {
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

bool cgroup_saw_oom(json *pod, const char *id)
{
	auto_free char *group = cgroup_path(pod, id);
	auto_free char *path = cgroup_is_v2() ? xasprintf(CGROUPFS "%s/memory.events", group)
					      : xasprintf(CGROUPFS "/memory%s/memory.oom_control", group);
	auto_buf struct buf counters = { 0 };
	struct err e;
	file_read(AT_FDCWD, path, 4096, &counters, &e);
	const char *line = strstr(buf_str(&counters), "\noom_kill ");
	return line && strtol(line + strlen("\noom_kill "), NULL, 10) > 0;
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
	auto_free char *dir = cgroup_dir(pod, "devices");
	auto_free char *path = xasprintf("%s/%s", dir, id);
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
static int remove_from(const char *hierarchy, const char *id, struct err *e)
{
	for (size_t qos = 0; qos < COUNT(classes); qos++) {
		auto_free char *group = path_in_class(qos, id);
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

int cgroup_remove(const char *id, struct err *e)
{
	if (cgroup_is_v2())
		return remove_from(".", id, e);
	auto_dir DIR *dir = opendir(CGROUPFS);
	int r = 0;
	for (const char *hierarchy; r == 0 && dir && (hierarchy = file_next_name(dir));)
		r = remove_from(hierarchy, id, e);
	return r;
}
