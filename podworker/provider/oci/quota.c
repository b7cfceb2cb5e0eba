#include "podworker/provider/oci/quota.h"

#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <unistd.h>

#include "base/procfs.h"
#include "base/text.h"
#include "kube/amounts.h"
#include "kube/hugepages.h"
#include "podvisor/provider.h"
#include "podworker/provider/oci/slice.h"
#include "proto/settings.h"

#define SHARES_MIN 2
#define SHARES_MAX 262144
#define WEIGHT_MAX 10000
#define MILLI_CPU_MAX 100000000 /* beyond any machine, and within what the kernel takes as a quota */
#define QUOTA_PROPERTY "CPUQuotaPerSecUSec"
#define PERCENT_US 10000   /* of a second; systemd keeps nothing finer */
#define PIDS_MAX (4 << 20) /* the kernel's */

const struct knob knob_cpu_weight = { "cpu", "cpu.shares", "cpu.weight", "CPUShares", "CPUWeight" };
const struct knob knob_cpu_limit = { "cpu", "cpu.cfs_quota_us", "cpu.max", QUOTA_PROPERTY, QUOTA_PROPERTY };
const struct knob knob_memory_limit = { "memory", "memory.limit_in_bytes", "memory.max", "MemoryLimit",
					"MemoryMax" };
const struct knob knob_swap_limit = { "memory", "memory.memsw.limit_in_bytes", "memory.swap.max", NULL,
				      NULL };
static const struct knob knob_pids_limit = { "pids", "pids.max", "pids.max", "TasksMax", "TasksMax" };

int64_t quota_shares(int64_t milli_cpu)
{
	return MAX(SHARES_MIN, MIN(milli_cpu, 256000) * 1024 / 1000);
}

int64_t quota_microseconds(int64_t milli_cpu)
{
	return MAX(10, MIN(milli_cpu, MILLI_CPU_MAX)) * (QUOTA_PERIOD_US / 1000);
}

/* 0 if it is absent or says "max". */
static int64_t read_number(const char *path)
{
	auto_free char *line = file_first_line(path);
	return line ? strtoll(line, NULL, 10) : 0;
}

static int write_number(const char *path, int64_t number, struct err *e)
{
	auto_free char *text = xasprintf("%lld", (long long)number);
	return read_number(path) == number && number ? 0 : file_poke(path, text, e);
}

static int turn(const char *group, struct knob knob, int64_t value, struct err *e)
{
	auto_free char *path = cgroup_file(group, knob);
	if (cgroup_driver() != CGROUP_SYSTEMD || read_number(path) == value)
		return write_number(path, value, e);
	const char *property = cgroup_is_v2() ? knob.v2_property : knob.v1_property;
	int64_t per_second = value * (1000000 / QUOTA_PERIOD_US);
	int r = slice_set(group, property,
			  text_equal(property, QUOTA_PROPERTY) ? roundup(per_second, PERCENT_US) : value, e);
	return r < 0 ? r : write_number(path, value, e);
}

int64_t quota_weight(int64_t shares)
{
	return cgroup_is_v2() ? 1 + (shares - SHARES_MIN) * (WEIGHT_MAX - 1) / (SHARES_MAX - SHARES_MIN)
			      : shares;
}

static int64_t weight_of(int64_t milli_cpu)
{
	return quota_weight(quota_shares(milli_cpu));
}

/* Under a lock, so that the last to write has seen every pod. */
static int weigh_burstable(struct err *e)
{
	auto_free char *class = layout_class_cgroup(cgroup_driver(), QOS_BURSTABLE);
	auto_free char *class_dir = cgroup_dir_of(class, "cpu");
	const char *file = cgroup_is_v2() ? knob_cpu_weight.v2 : knob_cpu_weight.v1;
	auto_dir DIR *pods = file_list(AT_FDCWD, class_dir);
	if (!pods || TEMP_FAILURE_RETRY(flock(dirfd(pods), LOCK_EX)) < 0)
		return err_set(e, -errno, "lock %s", class_dir);
	int64_t least = weight_of(0), sum = 0;
	for (const char *name; (name = file_next_name(pods));) {
		auto_free char *path = xasprintf("%s/%s/%s", class_dir, name, file);
		int64_t weight = strstr(name, "pod") ? read_number(path) : 0;
		sum += weight > least ? weight : 0;
	}
	return turn(class, knob_cpu_weight, MAX(least, MIN(sum, weight_of(MILLI_CPU_MAX))), e);
}

static int set_weights(json *pod, struct err *e)
{
	enum qos qos = layout_qos_of(pod);
	auto_free char *own = cgroup_path(pod, NULL), *class = layout_class_cgroup(cgroup_driver(), qos);
	auto_free char *all = layout_pods_cgroup(cgroup_driver());
	int r = turn(own, knob_cpu_weight, weight_of(amounts_request(pod, "cpu")), e);
	if (r == 0 && qos != QOS_GUARANTEED)
		r = qos == QOS_BURSTABLE ? weigh_burstable(e) : turn(class, knob_cpu_weight, weight_of(0), e);
	/* Against the rest of the machine, the pods together weigh as all its processors that are not
	 * reserved. */
	int64_t milli_cpu = sysconf(_SC_NPROCESSORS_ONLN) * 1000;
	milli_cpu -= settings_confine_pods() ? MIN(settings_reserved("cpu"), milli_cpu) : 0;
	return r < 0 ? r : turn(all, knob_cpu_weight, weight_of(milli_cpu), e);
}

/* A limit is also lifted when its reservation has gone. One that the pods exceed is left for the next. */
static void confine(struct knob knob, const char *resource, int64_t capacity, int64_t unit)
{
	auto_free char *all = layout_pods_cgroup(cgroup_driver()), *path = cgroup_file(all, knob);
	int64_t reserved = settings_confine_pods() ? settings_reserved(resource) : 0,
		present = read_number(path);
	int64_t limit = (capacity - reserved) / unit * unit;
	if (limit > 0 && (reserved || (present > 0 && present < limit)))
		turn(all, knob, limit, &(struct err){ "" });
}

static void confine_all_pods(void)
{
	int64_t page = sysconf(_SC_PAGESIZE);
	confine(knob_memory_limit, "memory", sysconf(_SC_PHYS_PAGES) * page, page);
	confine(knob_pids_limit, "pid", MIN(procfs_tasks(PROCFS).most, PIDS_MAX), 1);
}

/* Where the controller is missing, each container says so as it starts. */
static int set_limit(json *pod, struct knob knob, int64_t limit, bool only_raise, struct err *e)
{
	auto_free char *group = cgroup_path(pod, NULL), *path = cgroup_file(group, knob);
	if (limit <= 0 || !file_exists(AT_FDCWD, path))
		return 0;
	int64_t present = read_number(path);
	return only_raise && (present <= 0 || present >= limit) ? 0 : turn(group, knob, limit, e);
}

/* A new cgroup has the period that QUOTA_PERIOD_US states. */
static int set_limits(json *pod, bool only_raise, struct err *e)
{
	int64_t cpu = amounts_limit(pod, "cpu");
	int r = set_limit(pod, knob_cpu_limit, cpu ? quota_microseconds(cpu) : 0, only_raise, e);
	return r < 0 ? r : set_limit(pod, knob_memory_limit, amounts_limit(pod, "memory"), only_raise, e);
}

static char *hugepages_path(json *pod, json *pool)
{
	auto_free char *v1 = xasprintf("hugetlb.%s.limit_in_bytes", json_str(pool, "size"));
	auto_free char *v2 = xasprintf("hugetlb.%s.max", json_str(pool, "size"));
	return cgroup_knob_path(pod, (struct knob){ .controller = "hugetlb", .v1 = v1, .v2 = v2 });
}

bool quota_has_hugepages(json *pod, json *pool)
{
	auto_free char *path = hugepages_path(pod, pool);
	return file_exists(AT_FDCWD, path);
}

/* Most nodes have none, and their pods can do without the controller. */
static bool has_any_page(json *pools)
{
	json_each(pools, pool)
		if (json_int(pool, "bytes", 0))
			return true;
	return false;
}

/* A pod that asks for none gets none. */
static int set_hugepages(json *pod, json *pools, struct err *e)
{
	int r = 0;
	json_each(pools, pool) {
		auto_free char *path = hugepages_path(pod, pool);
		if (r == 0 && file_exists(AT_FDCWD, path))
			r = write_number(path, amounts_request(pod, json_str(pool, "resource")), e);
	}
	return r;
}

int quota_apply(json *pod, json *warnings, struct err *e)
{
	auto_json json *pools = hugepages_pools(HUGEPAGES_DIR);
	bool limits_pids = settings.pod_pids_limit > 0, limits_pages = has_any_page(pools);
	const char *controllers[5] = { "memory", "cpu" }, **more = controllers + 2;
	if (limits_pids || settings_reserved("pid"))
		*more++ = "pids";
	if (limits_pages)
		*more = "hugetlb";

	int r = cgroup_create(pod, controllers, e);
	r = r < 0 || !cgroup_has_knob(pod, knob_cpu_weight) ? r : set_weights(pod, e);
	r = r < 0 ? r : set_limits(pod, false, e);
	confine_all_pods();
	r = r < 0 || !limits_pages ? r : set_hugepages(pod, pools, e);
	if (r == 0 && limits_pids && !cgroup_has_knob(pod, knob_pids_limit))
		provider_warn(warnings, "UnsupportedField",
			      "podPidsLimit is not enforced: the node has no such cgroup controller");
	return r < 0 ? r : set_limit(pod, knob_pids_limit, MIN(settings.pod_pids_limit, PIDS_MAX), false, e);
}

/* Lowering could starve the containers that still run by the old spec. If raising fails, the runtime tells.
 */
void quota_follow_resize(json *pod)
{
	struct err e;
	if (json_int(pod, "metadata.generation", 1) > 1)
		set_limits(pod, true, &e);
}

int quota_settle(json *pod, struct err *e)
{
	int r = cgroup_has_knob(pod, knob_cpu_weight) ? set_weights(pod, e) : 0;
	return r < 0 ? r : set_limits(pod, false, e);
}

/* If this fails, the next pod of the class puts it right. */
void quota_release(json *pod)
{
	if (layout_qos_of(pod) == QOS_BURSTABLE)
		weigh_burstable(&(struct err){ "" });
}
