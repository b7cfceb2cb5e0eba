#include "podworker/provider/oci/spec.h"

#include <string.h>

#include "base/text.h"
#include "podworker/provider/oci/cgroup.h"
#include "podworker/provider/oci/process.h"
#include "podworker/provider/oci/resources.h"
#include "podworker/provider/oci/rootfs.h"
#include "podworker/provider/oci/sandbox.h"

static const struct {
	const char *target, *type, *options;
} standard_mounts[] = {
	{ "/proc", "proc", "nosuid noexec nodev" },
	{ "/dev", "tmpfs", "nosuid strictatime mode=755 size=65536k" },
	{ "/dev/pts", "devpts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5" },
	{ "/dev/mqueue", "mqueue", "nosuid noexec nodev" },
	{ "/sys", "sysfs", "nosuid noexec nodev ro" },
	{ "/sys/fs/cgroup", "cgroup", "nosuid noexec nodev relatime ro" },
};

static const char masked_paths[] =
	"/proc/asound /proc/acpi /proc/interrupts /proc/kcore /proc/keys /proc/latency_stats /proc/timer_list "
	"/proc/timer_stats /proc/sched_debug /proc/scsi /sys/firmware /sys/devices/virtual/powercap";
static const char read_only_paths[] = "/proc/bus /proc/fs /proc/irq /proc/sys /proc/sysrq-trigger";

static json *words_of(const char *text)
{
	json *words = json_new_array();
	auto_free char *copy = xstrdup(text);
	for (char *rest = copy, *word; (word = strsep(&rest, " "));)
		json_push_str(words, word);
	return words;
}

static void push_mount(json *mounts, const char *source, const char *target, const char *type,
		       const char *options)
{
	json *mount = json_push(mounts, json_new_object());
	json_put_str(mount, "destination", target);
	json_put_str(mount, "type", type);
	json_put_str(mount, "source", source);
	json_put(mount, "options", words_of(options));
}

/* A parent's path is a prefix of its children's, so it sorts before them. */
static int by_target(const void *a, const void *b)
{
	return strcmp(json_str(*(json *const *)a, "target"), json_str(*(json *const *)b, "target"));
}

static void push_bind(json *mounts, json *bind)
{
	bool read_only = json_flag(bind, "readOnly", true);
	auto_free char *options = xasprintf(
		"rbind %s %s%s", json_str_or(bind, "propagation", "rprivate"), read_only ? "ro" : "rw",
		read_only && json_flag(bind, "recursiveReadOnly", false) ? " rro" : "");
	push_mount(mounts, json_str(bind, "source"), json_str(bind, "target"), "bind", options);
}

/* A bind passes on no more than the container's root does. */
static const char *root_propagation(json *binds)
{
	return json_find(binds, "propagation", "rshared")  ? "rshared"
	       : json_find(binds, "propagation", "rslave") ? "rslave"
							   : NULL;
}

static void put_mounts(const struct launch *launch, json *mounts)
{
	bool has_own_dev = json_find(launch->mounts, "target", "/dev");
	for (size_t i = 0; i < COUNT(standard_mounts); i++) {
		const char *target = standard_mounts[i].target, *type = standard_mounts[i].type;
		if (!json_find(launch->mounts, "target", target) &&
		    !(has_own_dev && text_starts(target, "/dev/")))
			push_mount(mounts, type, target, type, standard_mounts[i].options);
	}
	auto_free char *shm = sandbox_shm();
	provider_add_mount(launch->mounts, shm, "/dev/shm", false);
	json_object_array_sort(launch->mounts, by_target);
	json_each(launch->mounts, bind)
		push_bind(mounts, bind);
}

static void push_namespace(json *namespaces, const char *type, const char *path)
{
	json *namespace = json_push(namespaces, json_new_object());
	json_put_str(namespace, "type", type);
	json_put_str(namespace, "path", path);
}

static void put_namespaces(json *pod, json *namespaces)
{
	static const char *const shared[][2] = { { "net", "network" }, { "ipc", "ipc" }, { "uts", "uts" } };
	push_namespace(namespaces, "mount", NULL);
	push_namespace(namespaces, "pid", NULL);
	if (cgroup_is_v2())
		push_namespace(namespaces, "cgroup", NULL);
	for (size_t i = 0; i < COUNT(shared); i++) {
		auto_free char *path = sandbox_namespace(pod, shared[i][0]);
		if (path)
			push_namespace(namespaces, shared[i][1], path);
	}
}

static void put_confinement(const struct launch *launch, json *linux_part)
{
	auto_free char *cgroup = cgroup_path(launch->pod, launch->id);
	json_put_str(linux_part, "cgroupsPath", cgroup);
	json_put_str(linux_part, "rootfsPropagation", root_propagation(launch->mounts));
	put_namespaces(launch->pod, json_put_array(linux_part, "namespaces"));
	json_put(linux_part, "maskedPaths", words_of(masked_paths));
	json_put(linux_part, "readonlyPaths", words_of(read_only_paths));
	/* The runtime then allows the few that every container has, such as /dev/null. */
	json *no_devices = json_push(json_put_array(json_put_object(linux_part, "resources"), "devices"),
				     json_new_object());
	json_put_bool(no_devices, "allow", false);
	json_put_str(no_devices, "access", "rwm");
}

int spec_build(const struct launch *launch, int root, json *config, struct err *e)
{
	json_put_str(config, "ociVersion", "1.0.2");
	json *root_part = json_put_object(config, "root");
	json_put_str(root_part, "path", ROOTFS_NAME);
	json_put_bool(root_part, "readonly",
		      json_flag(launch->container, "securityContext.readOnlyRootFilesystem", false));
	put_mounts(launch, json_put_array(config, "mounts"));
	put_confinement(launch, json_put_object(config, "linux"));
	int r = process_build(launch, root, json_put_object(config, "process"), e);
	return r < 0 ? r : resources_apply(launch, config, e);
}
