#include "podworker/volume/mounts.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/mount.h"
#include "base/text.h"
#include "kube/amounts.h"
#include "kube/quantity.h"
#include "podvisor/operator.h"
#include "podworker/paths.h"
#include "podworker/volume/binds.h"
#include "podworker/volume/claims.h"
#include "podworker/volume/granted.h"
#include "podworker/volume/hostpath.h"
#include "podworker/volume/writer.h"
#include "proto/layout.h"

static const struct kind {
	const char *field, *directory;
	bool has_payload, in_memory;
} kinds[] = {
	{ "emptyDir", LAYOUT_EMPTY_DIRS, false, false },
	{ "configMap", "kubernetes.io~configmap", true, false },
	{ "secret", "kubernetes.io~secret", true, true },
	{ "projected", "kubernetes.io~projected", true, true },
	{ "downwardAPI", "kubernetes.io~downward-api", true, true },
};

/* NULL for hostPath, and for what is granted. */
static const struct kind *kind_of(json *volume)
{
	for (size_t i = 0; i < COUNT(kinds); i++)
		if (json_key(volume, kinds[i].field))
			return &kinds[i];
	return NULL;
}

bool mounts_has_payload(json *volume)
{
	return kind_of(volume) && kind_of(volume)->has_payload;
}

bool mounts_is_used(json *pod, json *volume)
{
	static const char *const lists[] = { "spec.containers", "spec.initContainers" };
	for (size_t i = 0; i < COUNT(lists); i++)
		json_each(json_at(pod, lists[i]), container)
			if (json_find(json_key(container, "volumeMounts"), "name", json_str(volume, "name")))
				return true;
	return false;
}

bool mounts_is_chosen(json *pod, const char *only, json *volume)
{
	return only ? json_str_is(volume, "name", only) : mounts_is_used(pod, volume);
}

int64_t mounts_group(json *pod)
{
	return json_int(pod, "spec.securityContext.fsGroup", -1);
}

static bool is_in_memory(json *volume)
{
	return kind_of(volume)->in_memory || json_str_is(volume, "emptyDir.medium", "Memory");
}

int mounts_locate(json *volume, char **path, struct err *e)
{
	if (claims_is_kind(volume)) {
		*path = claims_grant(volume) ? granted_path(claims_grant(volume)) : NULL;
		return *path ? 0 : err_msg(e, -ENOENT, "it has not been granted");
	}
	const struct kind *kind = kind_of(volume);
	const char *name = json_str(volume, "name"), *host_path = json_str_or(volume, "hostPath.path", NULL);
	if (kind ? !text_is_name(name) : !host_path)
		return err_msg(e, -EINVAL, "not a volume that podvisor can mount");
	auto_free char *dir =
		kind && is_in_memory(volume) && geteuid() ? xstrdup(op_run_dir()) : path_pod_dir();
	*path = kind ? xasprintf("%s/volumes/%s/%s", dir, kind->directory, name) : xstrdup(host_path);
	return 0;
}

static int mount_memory(json *pod, json *volume, const char *path, struct err *e)
{
	int64_t size = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
	int64_t limits[] = { 0, json_key(volume, "emptyDir") ? amounts_limit(pod, "memory") : 0 };
	int r = quantity_parse(json_str_or(volume, "emptyDir.sizeLimit", "0"), &limits[0], e);
	for (size_t i = 0; i < COUNT(limits); i++)
		size = limits[i] > 0 && limits[i] < size ? limits[i] : size;
	auto_buf struct buf options = { 0 };
	buf_printf(&options, "size=%lld", (long long)size);
	if (mounts_group(pod) >= 0)
		buf_printf(&options, ",mode=3777,gid=%lld", (long long)mounts_group(pod));
	if (r == 0 && (r = mount_attach("tmpfs", path, "tmpfs", 0, options.data)) < 0)
		return err_set(e, r, "mount a tmpfs on %s", path);
	return r;
}

static bool is_empty(const char *path)
{
	auto_dir DIR *dir = opendir(path);
	return !dir || !file_next_name(dir);
}

static int make_volume(json *pod, json *volume, const char *path, struct err *e)
{
	const struct kind *kind = kind_of(volume);
	if (claims_is_kind(volume))
		return granted_set_up(pod, claims_grant(volume), e);
	if (!kind)
		return hostpath_check(path, json_str_or(volume, "hostPath.type", ""), e);
	int r = file_make_dirs(AT_FDCWD, path, 0750, e);
	if (r < 0 || mount_is_point(path))
		return r;
	if (is_in_memory(volume) && !geteuid())
		return mount_memory(pod, volume, path, e);
	/* After a reboot it has the mode that its containers gave it, which a database insists on. */
	if (!is_empty(path))
		return 0;
	int64_t group = mounts_group(pod);
	if (group >= 0 && chown(path, (uid_t)-1, (gid_t)group) < 0)
		return err_set(e, -errno, "give %s to the fsGroup", path);
	return chmod(path, group < 0 ? 0777 : 02777) < 0 ? err_set(e, -errno, "open %s to all users", path)
							 : 0;
}

static int set_up(json *pod, json *volume, json *payload, bool first, struct err *e)
{
	auto_free char *path = NULL;
	int r = mounts_locate(volume, &path, e);
	if (r == 0 && first)
		r = make_volume(pod, volume, path, e);
	return r == 0 && payload ? writer_publish(path, payload, e) : r;
}

int mounts_set_up(json *pod, const char *only, json *payloads, bool first, struct err *e)
{
	int result = 0;
	json_each(json_at(pod, "spec.volumes"), volume) {
		const char *name = json_str_or(volume, "name", "");
		struct err problem;
		int r = mounts_is_chosen(pod, only, volume)
				? set_up(pod, volume, json_key(payloads, name), first, &problem)
				: 0;
		if (r < 0 && !result)
			result = err_msg(e, r, MOUNTS_FAILURE ": %s", name, problem.text);
	}
	return result;
}

/* What stays mounted fails the removal. Containers can mount only in what they can write. */
static void detach_all(const char *volumes, const char *kind, bool is_writable)
{
	auto_free char *parent = xasprintf("%s/%s", volumes, kind);
	auto_dir DIR *dir = opendir(parent);
	for (const char *name; dir && (name = file_next_name(dir));) {
		auto_free char *path = xasprintf("%s/%s", parent, name);
		if (is_writable)
			mount_detach_alone(path);
		else
			mount_detach(path);
	}
}

static int remove_all_but(const char *path, const char *spared, struct err *e)
{
	auto_dir DIR *dir = opendir(path);
	int result = 0;
	for (const char *name; dir && (name = file_next_name(dir));) {
		int r = text_equal(name, spared) ? 0 : file_remove_tree(dirfd(dir), name, e);
		result = r < 0 ? r : result;
	}
	return result;
}

int mounts_release(struct err *e)
{
	auto_free char *pod_dir = path_pod_dir(), *volumes = xasprintf("%s/volumes", pod_dir);
	auto_free char *published = xasprintf("%s/" LAYOUT_CSI_VOLUMES, volumes);
	auto_free char *in_memory = xasprintf("%s/volumes", op_run_dir());
	binds_release();
	for (size_t i = 0; i < COUNT(kinds); i++)
		detach_all(volumes, kinds[i].directory, !kinds[i].has_payload);
	detach_all(volumes, GRANTED_LOCAL_DIR, true);
	int r = file_remove_tree(AT_FDCWD, in_memory, e);
	if (r < 0 || is_empty(published))
		return r < 0 ? r : file_remove_tree(AT_FDCWD, pod_dir, e);
	r = remove_all_but(volumes, LAYOUT_CSI_VOLUMES, e);
	return r < 0 ? r : remove_all_but(pod_dir, "volumes", e);
}
