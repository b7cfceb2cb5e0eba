#include "podworker/provider/oci/spec.h"

#include "base/text.h"
#include "podworker/provider/oci/cgroup.h"
#include "podworker/provider/oci/confinement.h"
#include "podworker/provider/oci/process.h"
#include "podworker/provider/oci/resources.h"
#include "podworker/provider/oci/rootfs.h"
#include "podworker/provider/oci/sandbox.h"
#include "podworker/provider/oci/target.h"
#include "podworker/provider/oci/words.h"
#include "podworker/security.h"

static const struct {
	const char *target, *type, *options;
	bool is_guarded; /* read-only, unless the container is privileged */
} standard_mounts[] = {
	{ "/proc", "proc", "nosuid noexec nodev", false },
	{ "/dev", "tmpfs", "nosuid strictatime mode=755 size=65536k", false },
	{ "/dev/pts", "devpts", "nosuid noexec newinstance ptmxmode=0666 mode=0620 gid=5", false },
	{ "/dev/mqueue", "mqueue", "nosuid noexec nodev", false },
	{ "/sys", "sysfs", "nosuid noexec nodev", true },
	{ "/sys/fs/cgroup", "cgroup", "nosuid noexec nodev relatime", true },
};

/* Returns its options. */
static json *push_mount(json *mounts, const char *source, const char *target, const char *type,
			const char *options)
{
	json *mount = json_push(mounts, json_new_object());
	json_put_str(mount, "destination", target);
	json_put_str(mount, "type", type);
	json_put_str(mount, "source", source);
	return words_push(json_put_array(mount, "options"), options);
}

static size_t depth_of(json *bind)
{
	size_t depth = 0;
	for (const char *at = json_str(bind, "target"); *at; at++)
		depth += *at == '/' && at[1];
	return depth;
}

static void push_bind(json *mounts, json *bind)
{
	bool read_only = json_flag(bind, "readOnly", true);
	auto_free char *options = xasprintf(
		"rbind %s %s%s%s", json_str_or(bind, "propagation", "rprivate"), read_only ? "ro" : "rw",
		read_only && json_flag(bind, "recursiveReadOnly", false) ? " rro" : "",
		json_str_or(bind, "restrictions", ""));
	push_mount(mounts, json_str(bind, "source"), json_str(bind, "target"), "bind", options);
}

/* Parents first. Not by name: where /var/run links to /run, it is the parent of /run/secrets/key. */
static void push_binds(json *mounts, json *binds)
{
	size_t deepest = 0;
	json_each(binds, bind)
		deepest = depth_of(bind) > deepest ? depth_of(bind) : deepest;
	for (size_t depth = 0; depth <= deepest; depth++)
		json_each(binds, bind)
			if (depth_of(bind) == depth)
				push_bind(mounts, bind);
}

/* A bind passes on no more than the container's root does. */
static const char *root_propagation(json *binds)
{
	return json_find(binds, "propagation", "rshared")  ? "rshared"
	       : json_find(binds, "propagation", "rslave") ? "rslave"
							   : NULL;
}

static void put_mounts(const struct provider_launch *launch, json *mounts)
{
	bool has_own_dev = json_find(launch->mounts, "target", "/dev");
	for (size_t i = 0; i < COUNT(standard_mounts); i++) {
		const char *target = standard_mounts[i].target, *type = standard_mounts[i].type;
		if (json_find(launch->mounts, "target", target) ||
		    (has_own_dev && text_starts(target, "/dev/")))
			continue;
		json *options = push_mount(mounts, type, target, type, standard_mounts[i].options);
		if (standard_mounts[i].is_guarded)
			json_push_str(options, security_is_privileged(launch->container) ? "rw" : "ro");
	}
	auto_free char *shm = sandbox_shm(launch->pod);
	provider_add_mount(launch->mounts, shm, "/dev/shm", false);
	push_binds(mounts, launch->mounts);
}

static void push_namespace(json *namespaces, const char *type, const char *path)
{
	json *namespace = json_push(namespaces, json_new_object());
	json_put_str(namespace, "type", type);
	json_put_str(namespace, "path", path);
}

static void put_namespaces(const struct provider_launch *launch, json *namespaces)
{
	static const char *const shared[][2] = {
		{ "net", "network" }, { "ipc", "ipc" }, { "uts", "uts" }, { "pid", "pid" }
	};
	push_namespace(namespaces, "mount", NULL);
	auto_free char *joined = launch->target ? target_path(launch->id) : NULL;
	if (sandbox_isolates_processes(launch->pod))
		push_namespace(namespaces, "pid", joined);
	if (cgroup_is_v2() && !security_is_privileged(launch->container))
		push_namespace(namespaces, "cgroup", NULL);
	for (size_t i = 0; i < COUNT(shared); i++) {
		auto_free char *path = sandbox_namespace(launch->pod, shared[i][0]);
		if (path)
			push_namespace(namespaces, shared[i][1], path);
	}
}

static void put_place(const struct provider_launch *launch, json *linux_part)
{
	auto_free char *cgroup = cgroup_runtime_path(launch->pod, launch->id);
	json_put_str(linux_part, "cgroupsPath", cgroup);
	json_put_str(linux_part, "rootfsPropagation", root_propagation(launch->mounts));
	put_namespaces(launch, json_put_array(linux_part, "namespaces"));
}

int spec_build(const struct provider_launch *launch, int root, json *config, struct err *e)
{
	json_put_str(config, "ociVersion", "1.0.2");
	json *root_part = json_put_object(config, "root");
	json_put_str(root_part, "path", ROOTFS_NAME);
	json_put_bool(root_part, "readonly",
		      json_flag(launch->container, "securityContext.readOnlyRootFilesystem", false));
	if (json_count(launch->annotations))
		json_share(config, "annotations", launch->annotations);
	put_mounts(launch, json_put_array(config, "mounts"));
	put_place(launch, json_put_object(config, "linux"));
	int r = process_build(launch, root, json_put_object(config, "process"), e);
	r = r < 0 ? r : confinement_apply(launch, config, e);
	return r < 0 ? r : resources_apply(launch, config, e);
}
