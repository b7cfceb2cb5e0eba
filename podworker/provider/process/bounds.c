#include "podworker/provider/process/bounds.h"

#include <string.h>
#include <unistd.h>

#include "base/memberships.h"
#include "base/text.h"
#include "podworker/provider/oci/quota.h"
#include "podworker/provider/oci/resize.h"
#include "podworker/provider/oci/resources.h"
#include "proto/layout.h"

/* On v1: those that limit or count, and the one by which cgroup_kill() goes. On v2 all are one. */
static const char *const controllers[] = { "memory", "cpu", "cpuacct", "pids", "hugetlb", "devices" };

static bool is_mounted(const char *controller)
{
	auto_free char *procs = xasprintf(CGROUPFS "/%s/cgroup.procs", controller);
	return file_exists(AT_FDCWD, procs);
}

static bool may_create(const char *controller)
{
	auto_free char *group = layout_pods_cgroup(CGROUP_FS);
	auto_free char *path = xasprintf(CGROUPFS "/%s%s", controller, group);
	while (!file_exists(AT_FDCWD, path))
		*strrchr(path, '/') = '\0';
	return access(path, W_OK) == 0;
}

static bool lies_in(const char *group, const char *above)
{
	return text_starts(group, above) && strchr("/", group[strlen(above)]);
}

/* On v2, a move takes the right to write to the nearest cgroup that holds both its ends. */
static bool may_move(void)
{
	auto_memberships struct memberships own = { 0 };
	auto_free char *above = layout_pods_cgroup(CGROUP_FS);
	bool found = memberships_read(&own, &(struct err){ "" }) == 0;
	while (found && (found = memberships_next(&own)) && own.is_v1)
		continue;
	if (!found)
		return false;
	while (*above && !lies_in(own.group, above))
		*strrchr(above, '/') = '\0';
	auto_free char *procs = xasprintf(CGROUPFS "%s/cgroup.procs", above);
	return access(procs, W_OK) == 0;
}

bool bounds_are_ours(void)
{
	if (cgroup_is_v2())
		return may_create(".") && may_move();
	bool any = false, all = true;
	for (size_t i = 0; i < COUNT(controllers); i++) {
		any |= is_mounted(controllers[i]);
		all &= !is_mounted(controllers[i]) || may_create(controllers[i]);
	}
	return any && all;
}

static char *path_in_instance(const struct provider_launch *launch, struct knob knob)
{
	auto_free char *dir = cgroup_dir(launch->pod, knob.controller);
	return xasprintf("%s/%s/%s", dir, launch->id, cgroup_is_v2() ? knob.v2 : knob.v1);
}

/* Zero leaves it as it is. */
static int turn(const struct provider_launch *launch, struct knob knob, int64_t value, struct err *e)
{
	auto_free char *path = path_in_instance(launch, knob);
	auto_free char *text = xasprintf("%lld", (long long)value);
	return value ? file_poke(path, text, e) : 0;
}

static int set_limits(const struct provider_launch *launch, json *resources, struct err *e)
{
	int64_t shares = json_int(resources, "cpu.shares", 0);
	int r = turn(launch, knob_cpu_weight, shares ? quota_weight(shares) : 0, e);
	r = r < 0 ? r : turn(launch, knob_cpu_limit, json_int(resources, "cpu.quota", 0), e);
	/* On v1 the limit with swap may never be the lower of the two. */
	if (r == 0 && !cgroup_is_v2())
		turn(launch, knob_swap_limit, json_int(resources, "memory.swap", 0), e);
	r = r < 0 ? r : turn(launch, knob_memory_limit, json_int(resources, "memory.limit", 0), e);
	if (r == 0 && !cgroup_is_v2())
		r = turn(launch, knob_swap_limit, json_int(resources, "memory.swap", 0), e);
	json_each_key(json_key(resources, "unified"), setting) {
		auto_free char *path = path_in_instance(launch, (struct knob){ .v2 = setting.key });
		r = r < 0 ? r : file_poke(path, json_str(setting.value, ""), e);
	}
	return r;
}

/* On v1 the launcher moves its one thread, which the kernel does without stalling every fork. */
static int create_in(const struct provider_launch *launch, const char *controller, json *doors, struct err *e)
{
	auto_free char *dir =
		path_in_instance(launch, (struct knob){ .controller = controller, .v1 = "", .v2 = "" });
	auto_free char *door = path_in_instance(
		launch, (struct knob){ .controller = controller, .v1 = "tasks", .v2 = "cgroup.procs" });
	json_push_str(doors, door);
	return file_make_dirs(AT_FDCWD, dir, 0755, e);
}

int bounds_create(const struct provider_launch *launch, json *charge, struct err *e)
{
	auto_json json *config = json_new_object();
	int r = resources_apply(launch, config, e);
	json_share(charge, "oomScore", json_at(config, "process.oomScoreAdj"));
	if (r < 0 || !bounds_are_ours())
		return r;
	quota_follow_resize(launch->pod);
	json *doors = json_put_array(charge, "cgroups");
	for (size_t i = 0; r == 0 && i < (cgroup_is_v2() ? 1 : COUNT(controllers)); i++)
		r = cgroup_is_v2() || is_mounted(controllers[i]) ? create_in(launch, controllers[i], doors, e)
								 : 0;
	return r < 0 ? r : set_limits(launch, json_at(config, "linux.resources"), e);
}

int bounds_resize(json *pod, json *instances, struct err *e)
{
	return bounds_are_ours() ? resize_pod(pod, instances, set_limits, e) : 0;
}
