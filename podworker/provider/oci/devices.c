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

static void push_device(json *devices, const char *path, const struct stat *st)
{
	json *device = json_push(devices, json_new_object());
	json_put_str(device, "path", path);
	json_put_str(device, "type", S_ISBLK(st->st_mode) ? "b" : "c");
	json_put_int(device, "major", major(st->st_rdev));
	json_put_int(device, "minor", minor(st->st_rdev));
	json_put_int(device, "fileMode", st->st_mode & ALLPERMS);
	json_put_int(device, "uid", st->st_uid);
	json_put_int(device, "gid", st->st_gid);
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
