#include "podworker/volume/granted.h"

#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/mount.h"
#include "base/text.h"
#include "podvisor/job.h"
#include "podworker/paths.h"
#include "podworker/volume/hostpath.h"
#include "podworker/volume/mounts.h"
#include "podworker/volume/ownership.h"
#include "podworker/volume/subpath.h"

#define KEPT_BY_A_BIND (MS_RDONLY | MS_NOSUID | MS_NODEV | MS_NOEXEC) /* statvfs has the same numbers */

static const struct {
	const char *name;
	unsigned long flag;
} flag_names[] = {
	{ "ro", MS_RDONLY },
	{ "nosuid", MS_NOSUID },
	{ "nodev", MS_NODEV },
	{ "noexec", MS_NOEXEC },
	{ "noatime", MS_NOATIME },
	{ "nodiratime", MS_NODIRATIME },
	{ "relatime", MS_RELATIME },
	{ "strictatime", MS_STRICTATIME },
	{ "nosymfollow", MS_NOSYMFOLLOW },
	{ "rw", 0 },
	{ "defaults", 0 },
	{ "bind", 0 },
	{ "suid", 0 },
	{ "dev", 0 },
	{ "exec", 0 },
};

/* Those that are no flags are for the file system, and are appended to `rest`. */
static unsigned long parse_options(json *options, struct buf *rest)
{
	unsigned long flags = 0;
	json_each(options, entry) {
		auto_free char *words = xstrdup(json_str_or(entry, "", ""));
		for (char *left = words, *word; (word = strtok_r(left, ",", &left));) {
			size_t i = 0;
			while (i < COUNT(flag_names) && !text_equal(flag_names[i].name, word))
				i++;
			if (i < COUNT(flag_names))
				flags |= flag_names[i].flag;
			else
				buf_printf(rest, "%s%s", rest->len ? "," : "", word);
		}
	}
	return flags;
}

char *granted_path(json *grant)
{
	auto_free char *pod_dir = path_pod_dir();
	if (json_key(grant, "local"))
		return xasprintf("%s/volumes/" GRANTED_LOCAL_DIR "/%s", pod_dir,
				 json_str_or(grant, "name", ""));
	return xstrdup(json_str_or(grant, "csi.path", json_str_or(grant, "hostPath.path", "")));
}

/* As with mount(8), a bind takes no notice of a file system's own options. */
static int bind_directory(int fd, const char *target, unsigned long flags, struct err *e)
{
	struct statvfs fs;
	int r = subpath_bind(fd, target, true, e);
	if (r < 0 || !flags)
		return r;
	flags |= fstatvfs(fd, &fs) == 0 ? fs.f_flag & KEPT_BY_A_BIND : 0;
	r = mount_attach(NULL, target, NULL, MS_REMOUNT | MS_BIND | flags, NULL);
	return r < 0 ? err_set(e, r, "apply the mountOptions") : 0;
}

static int mount_device(json *local, const char *target, unsigned long flags, const char *options,
			struct err *e)
{
	const char *device = json_str(local, "path"), *type = json_str_or(local, "fsType", "ext4");
	int r = mount_is_point(target) ? 1 : file_make_dirs(AT_FDCWD, target, 0750, e);
	if (r)
		return r < 0 ? r : 0;
	r = mount_attach(device, target, type, flags, options);
	if (r == -EINVAL)
		return err_msg(
			e, r,
			"%s holds no %s, or that does not take the mountOptions; podvisor formats nothing",
			device, type);
	return r < 0 ? err_set(e, r, "mount %s as %s", device, type) : 0;
}

static int mount_local(json *grant, const char *target, struct err *e)
{
	json *local = json_key(grant, "local");
	const char *source = json_str_or(local, "path", "");
	auto_buf struct buf options = { 0 };
	unsigned long flags = parse_options(json_key(local, "options"), &options);
	auto_close int fd = open(source, O_PATH | O_CLOEXEC);
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return err_set(e, -errno, "the local volume's path \"%s\"", source);
	if (S_ISBLK(st.st_mode))
		return mount_device(local, target, flags, options.data, e);
	if (!S_ISDIR(st.st_mode))
		return err_msg(e, -ENOTDIR, "%s is neither a directory nor a block device", source);
	return bind_directory(fd, target, flags, e);
}

int granted_set_up(json *pod, json *grant, struct err *e)
{
	auto_free char *path = granted_path(grant);
	const char *type =
		json_str_or(grant, "hostPath.type", access(path, F_OK) < 0 ? "DirectoryOrCreate" : "");
	int r = json_key(grant, "local")      ? mount_local(grant, path, e)
		: json_key(grant, "hostPath") ? hostpath_check(path, type, e)
					      : 0;
	if (r < 0 || mounts_group(pod) < 0 || !json_flag(grant, "takesGroup", false))
		return r;
	job_set_limit(0); /* it takes as long as the volume is large */
	bool trusts_root = json_str_is(pod, "spec.securityContext.fsGroupChangePolicy", "OnRootMismatch");
	return ownership_apply(path, (gid_t)mounts_group(pod), trusts_root, e);
}
