#include "podworker/volume/ownership.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

static mode_t mode_for(const struct stat *st)
{
	return (st->st_mode & ALLPERMS) | 0660 | (S_ISDIR(st->st_mode) ? 0110 | S_ISGID : 0);
}

static bool is_right(const struct stat *st, gid_t group)
{
	return st->st_gid == group && (S_ISLNK(st->st_mode) || (st->st_mode & ALLPERMS) == mode_for(st));
}

/* By its descriptor, since its name may lead elsewhere by now. A program must not come to run as the group.
 */
static int change(int fd, const struct stat *st, gid_t group)
{
	auto_free char *own = xasprintf("/proc/self/fd/%d", fd);
	mode_t mode =
		mode_for(st) & (S_ISDIR(st->st_mode) || st->st_gid == group ? ALLPERMS : ~(mode_t)S_ISGID);
	if (is_right(st, group))
		return 0;
	if (fchownat(fd, "", (uid_t)-1, group, AT_EMPTY_PATH) < 0 ||
	    (!S_ISLNK(st->st_mode) && chmod(own, mode) < 0))
		/* kubelet too lets a pod have a volume that refuses, such as an NFS export that squashes
		 * root. */
		return errno == EPERM || errno == EROFS || errno == ENOTSUP ? 0 : -errno;
	return 0;
}

static int change_entries(DIR *dir, gid_t group, int depth);

static int change_entry(int parent, const char *name, gid_t group, int depth)
{
	auto_close int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct statx place;
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0 || statx(fd, "", AT_EMPTY_PATH, 0, &place) < 0)
		return errno == ENOENT ? 0 : -errno;
	if (place.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return 0;
	auto_dir DIR *dir = S_ISDIR(st.st_mode) ? file_list(fd, ".") : NULL;
	if (S_ISDIR(st.st_mode) && !dir && errno != ENOENT && errno != EACCES)
		return -errno;
	int r = dir ? change_entries(dir, group, depth + 1) : 0;
	return r < 0 ? r : change(fd, &st, group);
}

static int change_entries(DIR *dir, gid_t group, int depth)
{
	int r = depth > OWNERSHIP_DEPTH_MAX ? -ELOOP : 0;
	for (const char *name; r == 0 && (name = file_next_name(dir));)
		r = change_entry(dirfd(dir), name, group, depth);
	return r;
}

int ownership_apply(const char *path, gid_t group, bool trusts_root, struct err *e)
{
	auto_dir DIR *root = opendir(path);
	struct stat st;
	int r = !root || fstat(dirfd(root), &st) < 0 ? -errno : 0;
	if (r == 0 && root && !(trusts_root && is_right(&st, group))) {
		r = change_entries(root, group, 0);
		r = r < 0 ? r : change(dirfd(root), &st, group);
	}
	if (r == -ELOOP)
		return err_msg(e, r, "give it to the fsGroup: it is more than %d directories deep",
			       OWNERSHIP_DEPTH_MAX);
	return r < 0 ? err_set(e, r, "give it to the fsGroup") : 0;
}
