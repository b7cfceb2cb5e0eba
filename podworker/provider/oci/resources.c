#include "podworker/provider/oci/resources.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kube/quantity.h"
#include "podworker/provider/oci/cgroup.h"

#define CPU_PERIOD_US 100000
#define MILLI_CPU_MAX 100000000 /* beyond any machine, and within what the kernel takes as a quota */

struct amounts {
	int64_t cpu_request, cpu_limit, memory_request, memory_limit;
};

static int64_t clamp(int64_t value, int64_t least, int64_t most)
{
	return value < least ? least : value > most ? most : value;
}

static int parse_amounts(json *resources, struct amounts *a, struct err *e)
{
	int r = quantity_parse_milli(json_str_or(resources, "requests.cpu", "0"), &a->cpu_request, e);
	r = r < 0 ? r : quantity_parse_milli(json_str_or(resources, "limits.cpu", "0"), &a->cpu_limit, e);
	r = r < 0 ? r : quantity_parse(json_str_or(resources, "requests.memory", "0"), &a->memory_request, e);
	return r < 0 ? r : quantity_parse(json_str_or(resources, "limits.memory", "0"), &a->memory_limit, e);
}

/* These two return whether the limit, if there is one, was set. */
static bool put_cpu(json *resources, const struct amounts *a, struct cgroup_powers can)
{
	if (can.cpu_shares)
		json_put_int(json_put_object(resources, "cpu"), "shares", cgroup_shares(a->cpu_request));
	if (a->cpu_limit <= 0 || !can.cpu_quota)
		return a->cpu_limit <= 0;
	json *cpu = json_put_object(resources, "cpu");
	json_put_int(cpu, "period", CPU_PERIOD_US);
	json_put_int(cpu, "quota", clamp(a->cpu_limit, 10, MILLI_CPU_MAX) * (CPU_PERIOD_US / 1000));
	return true;
}

static bool put_memory(json *resources, const struct amounts *a, struct cgroup_powers can)
{
	if (can.memory && cgroup_is_v2()) /* one victim takes the whole container with it */
		json_put_str(json_put_object(resources, "unified"), "memory.oom.group", "1");
	if (a->memory_limit <= 0 || !can.memory)
		return a->memory_limit <= 0;
	json *memory = json_put_object(resources, "memory");
	json_put_int(memory, "limit", a->memory_limit);
	if (can.swap) /* this counts memory and swap together */
		json_put_int(memory, "swap", a->memory_limit);
	return true;
}

static int64_t wanted_oom_score(json *pod, const struct amounts *a)
{
	if (json_str_is(pod, "status.qosClass", "Guaranteed") ||
	    json_str_is(pod, "spec.priorityClassName", "system-node-critical"))
		return -997;
	if (!json_str_is(pod, "status.qosClass", "Burstable"))
		return 1000;
	int64_t capacity = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	return clamp(1000 - 1000 * clamp(a->memory_request, 0, capacity) / capacity, 3, 999);
}

/* Going below our own score takes CAP_SYS_RESOURCE. */
static int64_t lowest_oom_score(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
	if (syscall(SYS_capget, &header, held) == 0 && held[0].effective & CAP_TO_MASK(CAP_SYS_RESOURCE))
		return -1000;
	auto_free char *own = file_first_line("/proc/self/oom_score_adj");
	return own ? strtol(own, NULL, 10) : 0;
}

int resources_apply(const struct launch *launch, json *config, struct err *e)
{
	struct amounts a = { 0 };
	int r = parse_amounts(json_key(launch->container, "resources"), &a, e);
	if (r < 0)
		return r;
	json *resources = json_put_object(json_put_object(config, "linux"), "resources");
	struct cgroup_powers can = cgroup_powers(launch->pod);
	if (!put_cpu(resources, &a, can))
		json_push_str(json_put_array(launch->facts, "unenforced"), "cpu");
	if (!put_memory(resources, &a, can))
		json_push_str(json_put_array(launch->facts, "unenforced"), "memory");
	json_put_int(json_put_object(config, "process"), "oomScoreAdj",
		     clamp(wanted_oom_score(launch->pod, &a), lowest_oom_score(), 1000));
	return 0;
}
