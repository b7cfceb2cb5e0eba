#include "podworker/provider/oci/resources.h"

#include <linux/capability.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "kube/amounts.h"
#include "kube/hugepages.h"
#include "kube/quantity.h"
#include "podworker/provider/oci/quota.h"

/* The container's own, else what spec.resources sets for the pod; 0 for none. */
static int64_t limit_of(const struct provider_launch *launch, const char *resource)
{
	int64_t own = amounts_in(json_at(launch->container, "resources.limits"), resource);
	return own ? own : amounts_in(json_at(launch->pod, "spec.resources.limits"), resource);
}

static int64_t request_of(json *container, const char *resource)
{
	return amounts_in(json_at(container, "resources.requests"), resource);
}

/* Whether a limit, if there is one, can be set. If not, the facts say so. */
static bool can_enforce(const struct provider_launch *launch, const char *resource, bool has_controller)
{
	if (!has_controller && limit_of(launch, resource))
		json_push_str(json_put_array(launch->facts, "unenforced"), resource);
	return has_controller;
}

static void put_cpu(const struct provider_launch *launch, json *resources)
{
	int64_t limit = limit_of(launch, "cpu");
	if (cgroup_has_knob(launch->pod, knob_cpu_weight))
		json_put_int(json_put_object(resources, "cpu"), "shares",
			     quota_shares(request_of(launch->container, "cpu")));
	if (!limit || !can_enforce(launch, "cpu", cgroup_has_knob(launch->pod, knob_cpu_limit)))
		return;
	json *cpu = json_put_object(resources, "cpu");
	json_put_int(cpu, "period", QUOTA_PERIOD_US);
	json_put_int(cpu, "quota", quota_microseconds(limit));
}

static void put_memory(const struct provider_launch *launch, json *resources)
{
	int64_t limit = limit_of(launch, "memory");
	if (!can_enforce(launch, "memory", cgroup_has_knob(launch->pod, knob_memory_limit)))
		return;
	bool counts_swap = cgroup_has_knob(launch->pod, knob_swap_limit);
	if (cgroup_is_v2()) {
		json *unified = json_put_object(resources, "unified");
		json_put_str(unified, "memory.oom.group",
			     "1"); /* one victim takes the whole container with it */
		json_put_str(unified, "memory.swap.max", counts_swap ? "0" : NULL);
	}
	if (!limit)
		return;
	json *memory = json_put_object(resources, "memory");
	json_put_int(memory, "limit", limit);
	if (counts_swap) /* this is memory and swap together */
		json_put_int(memory, "swap", limit);
}

static void put_hugepages(const struct provider_launch *launch, json *resources)
{
	auto_json json *pools = hugepages_pools(HUGEPAGES_DIR);
	json_each(pools, pool) {
		const char *resource = json_str(pool, "resource");
		if (!json_int(pool, "bytes", 0) ||
		    !can_enforce(launch, resource, quota_has_hugepages(launch->pod, pool)))
			continue;
		json *entry = json_push(json_put_array(resources, "hugepageLimits"), json_new_object());
		json_share(entry, "pageSize", json_key(pool, "size"));
		json_put_int(entry, "limit", limit_of(launch, resource));
	}
}

/* What spec.resources requests beyond the containers' own is theirs in equal parts. */
static int64_t share_of_pods_memory(json *pod)
{
	json *apps = json_at(pod, "spec.containers"), *inits = json_at(pod, "spec.initContainers");
	auto_json json *parts = json_new_object();
	json_share(json_put_object(parts, "spec"), "containers", apps);
	json_share(json_put_object(parts, "spec"), "initContainers", inits);
	int64_t spare = amounts_in(json_at(pod, "spec.resources.requests"), "memory") -
			amounts_request(parts, "memory");
	return MAX(spare, 0) / (int64_t)MAX(json_count(apps) + json_count(inits), 1);
}

/* A sidecar is never the likeliest victim of its pod. */
static int64_t memory_that_protects(json *pod, json *container)
{
	int64_t own = request_of(container, "memory"), least = INT64_MAX;
	if (!json_str_is(container, "restartPolicy", "Always"))
		return own;
	json_each(json_at(pod, "spec.containers"), app)
		least = MIN(least, request_of(app, "memory"));
	return MAX(own, least);
}

int64_t resources_oom_score(json *pod, json *container, int64_t node_bytes)
{
	if (json_str_is(pod, "status.qosClass", "Guaranteed") ||
	    json_str_is(pod, "spec.priorityClassName", "system-node-critical"))
		return -997;
	if (!json_str_is(pod, "status.qosClass", "Burstable"))
		return 1000;
	int64_t bytes = amounts_sum(memory_that_protects(pod, container), share_of_pods_memory(pod));
	return MAX(3, MIN(1000 - 1000 * MIN(bytes, node_bytes) / node_bytes, 999));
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

/* A malformed amount must not pass for none. */
static int check_amounts(json *resources, struct err *e)
{
	int r = 0;
	json_each_key(resources, list)
		json_each_key(list.value, amount)
			r = r < 0 ? r
				  : quantity_parse(json_str_or(amount.value, "", "0"), &(int64_t){ 0 }, e);
	return r;
}

int resources_apply(const struct provider_launch *launch, json *config, struct err *e)
{
	json *resources = json_put_object(json_put_object(config, "linux"), "resources");
	put_cpu(launch, resources);
	put_memory(launch, resources);
	put_hugepages(launch, resources);
	int64_t score = resources_oom_score(launch->pod, launch->container,
					    (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE));
	int64_t lowest = lowest_oom_score();
	json_put_int(json_put_object(config, "process"), "oomScoreAdj", MAX(score, lowest));
	int r = check_amounts(json_key(launch->container, "resources"), e);
	return r < 0 ? r : check_amounts(json_at(launch->pod, "spec.resources"), e);
}
