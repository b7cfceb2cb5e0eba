#include "podworker/provider/oci/resize.h"

#include "kube/amounts.h"
#include "podworker/paths.h"
#include "podworker/provider/oci/quota.h"
#include "podworker/provider/oci/resources.h"

/* On v2 the kernel would kill to meet the limit. The page cache can be dropped, and so does not count. */
static int check_usage(json *pod, const char *id, int64_t limit, struct err *e)
{
	auto_free char *group = cgroup_path(pod, id);
	struct cgroupfs_memory memory = cgroupfs_memory(cgroupfs_own(), group);
	if (!limit || (memory.limit >= 0 && limit >= memory.limit) || memory.working_set < limit)
		return 0;
	return err_msg(e, -EBUSY, "the memory limit (%lld) would be below current usage (%lld)",
		       (long long)limit, (long long)memory.working_set);
}

static int resize_instance(json *pod, json *instance, resize_fn *update, struct err *e)
{
	auto_json json *config = json_new_object();
	auto_free char *dir = path_instance_dir(json_str(instance, "id"));
	struct provider_launch launch = { .pod = pod,
					  .container = json_key(instance, "container"),
					  .id = json_str(instance, "id"),
					  .dir = dir,
					  .facts = json_put_object(config, "facts") };
	int r = resources_apply(&launch, config, e);
	json *resources = json_at(config, "linux.resources");
	json_object_object_del(resources, "unified");
	json_object_object_del(resources, "hugepageLimits");
	r = r < 0 ? r : check_usage(pod, launch.id, json_int(resources, "memory.limit", 0), e);
	r = r < 0 ? r : update(&launch, resources, e);
	return r < 0 ? err_wrap(e, r, "container %s", json_str_or(launch.container, "name", "")) : 0;
}

int resize_pod(json *pod, json *instances, resize_fn *update, struct err *e)
{
	int r = 0;
	quota_follow_resize(pod);
	json_each(instances, instance)
		r = r < 0 ? r : resize_instance(pod, instance, update, e);
	r = r < 0 ? r : check_usage(pod, NULL, amounts_limit(pod, "memory"), e);
	return r < 0 ? r : quota_settle(pod, e);
}
