#include "podworker/volume/copy.h"

#include <linux/limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <sys/xattr.h>
#include <unistd.h>

#include "base/file.h"
#include "base/map.h"

struct copying {
	struct map first_names; /* where each file with several names went, by device and inode */
	struct err *e;
};

/* One name in the original, and the path of its copy. */
struct entry {
	int parent;
	const char *name, *to;
	struct stat st;
};

static int copy_attributes(const struct entry *entry)
{
	auto_free char *from = xasprintf("/proc/self/fd/%d/%s", entry->parent, entry->name);
	if (llistxattr(from, NULL, 0) <= 0)
		return 0;
	auto_free char *names = xcalloc(XATTR_LIST_MAX, 1);
	auto_free char *value = xcalloc(XATTR_SIZE_MAX, 1);
	ssize_t len = llistxattr(from, names, XATTR_LIST_MAX);
	for (ssize_t at = 0; at < len; at += (ssize_t)strlen(names + at) + 1) {
		ssize_t size = lgetxattr(from, names + at, value, XATTR_SIZE_MAX);
		if (size >= 0 && lsetxattr(entry->to, names + at, value, (size_t)size, 0) < 0 &&
		    errno != ENOTSUP)
			return -errno;
	}
	return 0;
}

/* The owner comes first: changing it clears set-id bits and capabilities. */
static int copy_metadata(const struct entry *entry)
{
	const struct stat *st = &entry->st;
	const struct timespec times[] = { st->st_atim, st->st_mtim };
	if (lchown(entry->to, st->st_uid, st->st_gid) < 0 ||
	    (!S_ISLNK(st->st_mode) && chmod(entry->to, st->st_mode & ALLPERMS) < 0) ||
	    utimensat(AT_FDCWD, entry->to, times, AT_SYMLINK_NOFOLLOW) < 0)
		return -errno;
	return copy_attributes(entry);
}

static int copy_content(const struct entry *entry)
{
	auto_close int in = openat(entry->parent, entry->name, O_RDONLY | O_NOFOLLOW | O_CLOEXEC);
	auto_close int out = in < 0 ? -1 : open(entry->to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	ssize_t sent = out < 0 ? -1 : 1;
	while (sent > 0)
		sent = sendfile(out, in, NULL, 1 << 30);
	return sent < 0 ? -errno : 0;
}

static int copy_link(const struct entry *entry)
{
	char target[PATH_MAX] = "";
	if (readlinkat(entry->parent, entry->name, target, sizeof(target) - 1) < 0)
		return -errno;
	return symlink(target, entry->to) < 0 ? -errno : 0;
}

static int copy_file(struct copying *c, const struct entry *entry)
{
	const struct stat *st = &entry->st;
	auto_free char *inode = xasprintf("%ju:%ju", (uintmax_t)st->st_dev, (uintmax_t)st->st_ino);
	const char *first_name = map_get(&c->first_names, inode);
	if (first_name)
		return link(first_name, entry->to) < 0 ? -errno : 0;
	if (st->st_nlink > 1)
		map_put(&c->first_names, inode, xstrdup(entry->to));
	if (S_ISREG(st->st_mode))
		return copy_content(entry);
	if (S_ISLNK(st->st_mode))
		return copy_link(entry);
	return mknod(entry->to, st->st_mode & S_IFMT, st->st_rdev) < 0 ? -errno : 0;
}

static int copy_entry(struct copying *c, struct entry *entry, int depth)
{
	if (depth > COPY_DEPTH_MAX)
		return err_msg(c->e, -ELOOP, "it is deeper than the limit of %d directories", COPY_DEPTH_MAX);
	int r = fstatat(entry->parent, entry->name, &entry->st, AT_SYMLINK_NOFOLLOW) < 0 ? -errno : 0;
	auto_dir DIR *dir = NULL;
	if (r == 0 && !S_ISDIR(entry->st.st_mode))
		r = copy_file(c, entry);
	else if (r == 0 && (mkdir(entry->to, 0700) < 0 || !(dir = file_list(entry->parent, entry->name))))
		r = -errno;
	for (const char *name; dir && (name = file_next_name(dir));) {
		auto_free char *to = xasprintf("%s/%s", entry->to, name);
		r = copy_entry(c, &(struct entry){ .parent = dirfd(dir), .name = name, .to = to }, depth + 1);
		if (r < 0)
			return r;
	}
	r = r < 0 ? r : copy_metadata(entry);
	return r < 0 ? err_set(c->e, r, "copy %s", entry->name) : 0;
}

int copy_tree(int from, const char *to, struct err *e)
{
	struct copying c = { .e = e };
	int r = copy_entry(&c, &(struct entry){ .parent = from, .name = ".", .to = to }, 0);
	map_clear(&c.first_names, free);
	return r;
}
