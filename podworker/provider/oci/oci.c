#include "podworker/provider/oci/oci.h"

#include "podworker/paths.h"
#include "podworker/provider/oci/cgroup.h"
#include "podworker/provider/oci/cni.h"
#include "podworker/provider/oci/crowd.h"
#include "podworker/provider/oci/exec.h"
#include "podworker/provider/oci/pause.h"
#include "podworker/provider/oci/quota.h"
#include "podworker/provider/oci/resize.h"
#include "podworker/provider/oci/rootfs.h"
#include "podworker/provider/oci/runtime.h"
#include "podworker/provider/oci/sandbox.h"
#include "podworker/provider/oci/target.h"
#include "podworker/volume/binds.h"

static int oci_sandbox_up(const struct provider_sandbox *order, struct err *e)
{
	json *pod = order->pod;
	auto_free char *netns = sandbox_namespace(pod, "net");
	int r = cgroup_choose_driver(e);
	r = r < 0 ? r : quota_apply(pod, order->warnings, e);
	r = r < 0 ? r : sandbox_create(pod, order->hostname, e);
	r = r < 0 || !netns ? r : cni_add(order, netns, e);
	r = r < 0 ? r : sandbox_set_sysctls(pod, e);
	return r < 0 ? r : pause_start(pod, e);
}

static int oci_sandbox_down(json *pod, bool for_good, struct err *e)
{
	auto_free char *netns = sandbox_namespace(pod, "net");
	int r = cgroup_remove(NULL, e);
	if (for_good) {
		quota_release(pod);
		crowd_release();
	}
	r = r < 0 ? r : cgroup_forget_driver(e);
	/* Before a start, a forgotten lease makes the ADD fail, and that leads to a DEL. */
	r = r < 0 ? r : cni_delete(netns, for_good && netns, e);
	r = r < 0 ? r : pause_remove(e);
	r = r < 0 ? r : sandbox_remove(e);
	return r < 0 ? r : rootfs_remove(NULL, e);
}

static bool oci_sandbox_is_up(json *pod)
{
	return sandbox_is_mounted() && !pause_is_lost(pod);
}

static void oci_describe(json *pod, json *detail)
{
	auto_free char *cgroup = cgroup_path(pod, NULL);
	auto_free char *netns = sandbox_namespace(pod, "net");
	json_put_str(detail, "cgroup", cgroup);
	json_put_str(detail, "networkNamespace", netns);
}

static int oci_prepare(const struct provider_launch *launch, struct err *e)
{
	auto_close int root = rootfs_mount(launch->id, launch->image, e);
	if (root < 0)
		return root;
	auto_free char *volumes = rootfs_volumes_dir(launch->id);
	quota_follow_resize(launch->pod);
	cgroup_await_oom(launch->pod, launch->id);
	int r = binds_complete(launch, root, volumes, e);
	r = r < 0 || !launch->target ? r : target_pin(launch->id, launch->target, e);
	return r < 0 ? r : runtime_prepare(launch, root, e);
}

static int oci_remove(json *pod, const char *id, struct err *e)
{
	(void)pod;
	target_unpin(id);
	int r = cgroup_remove(id, e);
	return r < 0 ? r : rootfs_remove(id, e);
}

static int oci_resize(json *pod, json *instances, struct err *e)
{
	return resize_pod(pod, instances, runtime_update, e);
}

static char *oci_start_error(const char *id)
{
	auto_free char *dir = path_instance_dir(id);
	return runtime_error(dir);
}

/* With a PID namespace of its own, the kernel has seen to it. */
static void oci_kill_remains(json *pod, const char *id)
{
	if (!sandbox_isolates_processes(pod) || target_is_pinned(id))
		cgroup_kill(pod, id);
}

const struct provider oci_provider = {
	.version = PROVIDER_VERSION,
	.name = "oci",
	.flags = PROVIDER_IMAGES | PROVIDER_POD_NETWORK | PROVIDER_PLUGINS,
	.sandbox_up = oci_sandbox_up,
	.sandbox_down = oci_sandbox_down,
	.prepare = oci_prepare,
	.remove = oci_remove,
	.exec = exec_start,
	.sandbox_is_up = oci_sandbox_is_up,
	.describe = oci_describe,
	.start_error = oci_start_error,
	.was_oom_killed = cgroup_saw_oom,
	.kill_remains = oci_kill_remains,
	.fields = oci_fields,
	.resize = oci_resize,
};
