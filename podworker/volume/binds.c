#include "podworker/volume/binds.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/mount.h"
#include "base/text.h"
#include "podworker/expand.h"
#include "podworker/paths.h"
#include "podworker/volume/claims.h"
#include "podworker/volume/copy.h"
#include "podworker/volume/mounts.h"
#include "podworker/volume/subpath.h"

/* Volume, container, index. */
#define SUBPATH_LEVELS 3

static char *subpaths_dir(void)
{
	auto_free char *dir = path_pod_dir();
	return xasprintf("%s/volume-subpaths", dir);
}

static json *volume_of(json *pod, json *wanted)
{
	return json_find(json_at(pod, "spec.volumes"), "name", json_str_or(wanted, "name", ""));
}

static bool has_subpath(json *wanted)
{
	return json_str_or(wanted, "subPath", NULL) || json_str_or(wanted, "subPathExpr", NULL);
}

bool binds_pin_a_payload(json *pod, json *container)
{
	json_each(json_key(container, "volumeMounts"), wanted)
		if (has_subpath(wanted) && mounts_has_payload(volume_of(pod, wanted)))
			return true;
	return false;
}

/* *source is the volume's path, and becomes that of its part. *origin is where the part lies in the volume.
 */
static int narrow(const struct provider_launch *launch, json *wanted, size_t index, char **source,
		  char **origin, struct err *e)
{
	const char *name = json_str(wanted, "name"), *expression = json_str_or(wanted, "subPathExpr", NULL);
	auto_buf struct buf path = { 0 };
	if (!text_is_name(name))
		return err_msg(e, -EINVAL, "that cannot name a volume");
	if (!expression)
		buf_puts(&path, json_str(wanted, "subPath"));
	int r = expression ? expand_all(expression, json_key(launch->process, "env"), &path, e) : 0;
	auto_close int fd = r < 0 ? r : subpath_open(*source, buf_str(&path), S_IFDIR, e);
	if (fd < 0)
		return fd;
	auto_free char *link = xasprintf("/proc/self/fd/%d", fd);
	if (!(*origin = realpath(link, NULL)))
		return err_set(e, -errno, "find it");
	if (geteuid()) {
		str_set(source, *origin);
		return 0;
	}
	auto_free char *dir = subpaths_dir();
	auto_free char *target =
		xasprintf("%s/%s/%s/%zu", dir, name, json_str(launch->container, "name"), index);
	str_set(source, target);
	return subpath_bind(fd, target, json_str_is(wanted, "mountPropagation", "Bidirectional"), e);
}

bool binds_is_recursive(json *wanted)
{
	return !text_equal(json_str_or(wanted, "recursiveReadOnly", "Disabled"), "Disabled") &&
	       mount_has_recursive_read_only();
}

/* The runtime would accept a source that passes no mounts on, and the container would never know. */
static int put_propagation(json *mount, const char *mode, struct err *e)
{
	const char *source = json_str(mount, "source");
	bool both_ways = text_equal(mode, "Bidirectional");
	if (text_equal(mode, "None"))
		return 0;
	if (!both_ways && !text_equal(mode, "HostToContainer"))
		return err_msg(e, -EINVAL, "unknown mountPropagation \"%s\"", mode);
	unsigned long sharing = mount_sharing(source);
	if (!(sharing & (both_ways ? MS_SHARED : MS_SHARED | MS_SLAVE)))
		return err_msg(e, -EINVAL, "%s is not on a shared%s mount", source,
			       both_ways ? "" : " or slave");
	json_put_str(mount, "propagation", both_ways ? "rshared" : "rslave");
	return 0;
}

/* A runtime may remount its bind, which would lift what a volume's mountOptions forbid. */
static void put_restrictions(json *mount)
{
	struct statvfs fs;
	if (statvfs(json_str(mount, "source"), &fs) < 0)
		return;
	json_put_format(mount, "restrictions", "%s%s%s", fs.f_flag & ST_NOSUID ? " nosuid" : "",
			fs.f_flag & ST_NODEV ? " nodev" : "", fs.f_flag & ST_NOEXEC ? " noexec" : "");
	if (fs.f_flag & ST_RDONLY)
		json_put_bool(mount, "readOnly", true);
}

static int add_mount(json *mounts, const char *source, const char *origin, json *volume, json *wanted,
		     struct err *e)
{
	json *mount = provider_add_mount(mounts, source, json_str_or(wanted, "mountPath", "/"),
					 json_flag(wanted, "readOnly", false) || mounts_has_payload(volume) ||
						 json_flag(claims_grant(volume), "readOnly", false));
	if (!mount)
		return 0;
	json_put_bool(mount, "isPodsOwn", !json_key(volume, "hostPath") && !claims_is_kind(volume));
	json_put_bool(mount, "isHostPath", json_key(volume, "hostPath"));
	json_put_str(mount, "origin", origin);
	if (claims_is_kind(volume))
		put_restrictions(mount);
	json_put_bool(mount, "recursiveReadOnly", binds_is_recursive(wanted));
	if (json_str_is(wanted, "recursiveReadOnly", "Enabled") && !binds_is_recursive(wanted))
		return err_msg(e, -ENOTSUP, "recursiveReadOnly needs Linux 5.12 or later");
	return put_propagation(mount, json_str_or(wanted, "mountPropagation", "None"), e);
}

int binds_add(const struct provider_launch *launch, struct err *e)
{
	json *all = json_key(launch->container, "volumeMounts");
	for (size_t i = 0; i < json_count(all); i++) {
		json *wanted = json_item(all, i), *volume = volume_of(launch->pod, wanted);
		const char *name = json_str_or(wanted, "name", "");
		auto_free char *source = NULL;
		auto_free char *origin = NULL;
		int r = mounts_locate(volume, &source, e);
		/* Without a type nothing is checked, and what is missing becomes a directory. */
		if (r == 0 && json_key(volume, "hostPath") && !json_str_or(volume, "hostPath.type", NULL) &&
		    access(source, F_OK) < 0)
			r = file_make_dirs(AT_FDCWD, source, 0755, e);
		if (r < 0)
			return err_wrap(e, r, "volume \"%s\"", name);
		r = has_subpath(wanted) ? narrow(launch, wanted, i, &source, &origin, e) : 0;
		if (r < 0)
			return err_wrap(e, r,
					BINDS_SUBPATH_FAILURE " for volumeMount \"%s\" of container \"%s\"",
					name, json_str(launch->container, "name"));
		if ((r = add_mount(launch->mounts, source, origin, volume, wanted, e)) < 0)
			return err_wrap(e, r, "volume \"%s\"", name);
	}
	return 0;
}

static int add_image_volume(json *mounts, int root, const char *dir, const char *path, struct err *e)
{
	auto_free char *target = file_absolute("/", path);
	if (text_equal(target, "/") || json_find(mounts, "target", target))
		return 0;
	auto_close int original = file_open_in_root(root, target, O_PATH | O_DIRECTORY, 0);
	if (original < 0 && original != -ENOENT)
		return err_set(e, original, "open it");
	auto_free char *copy = xasprintf("%s/%zu", dir, json_count(mounts));
	provider_add_mount(mounts, copy, target, false);
	int r = file_make_dirs(AT_FDCWD, original < 0 ? copy : dir, 0755, e);
	return r < 0 || original < 0 ? r : copy_tree(original, copy, e);
}

json *binds_mount_around(json *mounts, const char *target)
{
	auto_free char *path = xstrdup(target);
	json *found = NULL;
	for (char *slash; !found && (slash = strrchr(path, '/'));) {
		*slash = '\0';
		found = json_find(mounts, "target", path);
	}
	return found;
}

/* If this fails, the runtime says what is in the way. */
static void make_mount_point(json *mounts, json *mount)
{
	const char *target = json_str(mount, "target");
	json *outer = binds_mount_around(mounts, target);
	struct stat st;
	if (!json_flag(outer, "isPodsOwn", false) || !json_flag(outer, "readOnly", false) ||
	    stat(json_str(mount, "source"), &st) < 0)
		return;
	int fd = subpath_open(json_str(outer, "source"), target + strlen(json_str(outer, "target")) + 1,
			      S_ISDIR(st.st_mode) ? S_IFDIR : S_IFREG, &(struct err){ "" });
	close_if_open(&fd);
}

int binds_complete(const struct provider_launch *launch, int root, const char *dir, struct err *e)
{
	json_each_key(json_at(launch->image, "config.Volumes"), volume) {
		int r = add_image_volume(launch->mounts, root, dir, volume.key, e);
		if (r < 0)
			return err_wrap(e, r, "the image's volume \"%s\"", volume.key);
	}
	json_each(launch->mounts, mount)
		make_mount_point(launch->mounts, mount);
	return 0;
}

static void release_below(const char *path, int levels)
{
	auto_dir DIR *dir = levels ? file_list(AT_FDCWD, path) : NULL;
	if (!levels)
		mount_detach_alone(path);
	for (const char *name; dir && (name = file_next_name(dir));) {
		auto_free char *child = xasprintf("%s/%s", path, name);
		release_below(child, levels - 1);
	}
}

void binds_release(void)
{
	auto_free char *dir = subpaths_dir();
	release_below(dir, SUBPATH_LEVELS);
}
