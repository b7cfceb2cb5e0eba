#include "podworker/provider/oci/devices.h"

#include <sys/stat.h>
#include <sys/sysmacros.h>

#include "base/text.h"

static bool is_left_out(const char *path, json *mounts)
{
	static const char *const own[] = { "/dev/console",     "/dev/mqueue", "/dev/ptmx",
					   "/dev/pts",         "/dev/shm",    "/dev/.lxc",
					   "/dev/.lxd-mounts", "/dev/.udev",  NULL };
	return text_is_one_of(path, own) || json_find(mounts, "target", path);
}

static json *push_device(json *devices, const char *path, const struct stat *st)
{
	json *device = json_push(devices, json_new_object());
	json_put_str(device, "path", path);
	json_put_str(device, "type", S_ISBLK(st->st_mode) ? "b" : "c");
	json_put_int(device, "major", major(st->st_rdev));
	json_put_int(device, "minor", minor(st->st_rdev));
	json_put_int(device, "fileMode", st->st_mode & ALLPERMS);
	json_put_int(device, "uid", st->st_uid);
	json_put_int(device, "gid", st->st_gid);
	return device;
}

/* Devices come and go, so one that cannot be looked at is no error. */
static void visit(int parent, const char *name, const char *path, json *mounts, json *devices)
{
	struct stat st;
	if (is_left_out(path, mounts) || fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0)
		return;
	if (S_ISBLK(st.st_mode) || S_ISCHR(st.st_mode))
		push_device(devices, path, &st);
	auto_dir DIR *dir = S_ISDIR(st.st_mode) ? file_list(parent, name) : NULL;
	for (const char *child; dir && (child = file_next_name(dir));) {
		auto_free char *below = xasprintf("%s/%s", path, child);
		visit(dirfd(dir), child, below, mounts, devices);
	}
}

void devices_of_host(const char *dir, json *mounts, json *devices)
{
	visit(AT_FDCWD, dir, "/dev", mounts, devices);
}

int devices_grant(json *granted, json *devices, json *rules, struct err *e)
{
	json_each(granted, each) {
		const char *source = json_str_or(each, "hostPath", "");
		const char *target = json_str_or(each, "containerPath", source);
		struct stat st;
		if (stat(source, &st) < 0)
			return err_set(e, -errno, "the device %s", source);
		if (!S_ISBLK(st.st_mode) && !S_ISCHR(st.st_mode))
			return err_msg(e, -ENODEV, "%s is no device", source);
		if (json_find(devices, "path", target))
			continue;
		json *device = push_device(devices, target, &st), *rule = json_push(rules, json_new_object());
		json_put_bool(rule, "allow", true);
		json_share(rule, "type", json_key(device, "type"));
		json_share(rule, "major", json_key(device, "major"));
		json_share(rule, "minor", json_key(device, "minor"));
		json_put_str(rule, "access", json_str_or(each, "permissions", "rwm"));
	}
	return 0;
}
