#include "podworker/provider/process/warden/cover.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

#define TREE_FLAGS (OPEN_TREE_CLONE | OPEN_TREE_CLOEXEC | AT_RECURSIVE)

/* A later cover may hold a copy of an earlier one, so each is known and sealed as a file system. */
static struct cover {
	int root;
	dev_t device;
	bool is_scratch, hides;
} * covers;
static size_t cover_count;

int cover_copy_tree(int dirfd, const char *path)
{
	int tree = open_tree(dirfd, path, TREE_FLAGS | AT_EMPTY_PATH);
	return tree < 0 ? -errno : tree;
}

int cover_attach(int tree, int dirfd, const char *path)
{
	if (tree < 0)
		return tree;
	return move_mount(tree, "", dirfd, path, MOVE_MOUNT_F_EMPTY_PATH | MOVE_MOUNT_T_EMPTY_PATH) < 0
		       ? -errno
		       : 0;
}

/* Returns its root, borrowed. With the owner and mode of what it covers, it lets nobody further in. */
static int lay_empty(int dir, const struct stat *like)
{
	auto_close int filesystem = fsopen("tmpfs", FSOPEN_CLOEXEC);
	if (filesystem < 0 || fsconfig(filesystem, FSCONFIG_CMD_CREATE, NULL, NULL, 0) < 0)
		return -errno;
	auto_close int root = fsmount(filesystem, FSMOUNT_CLOEXEC, MOUNT_ATTR_NOSUID | MOUNT_ATTR_NODEV);
	struct stat st;
	if (root < 0 || fstat(root, &st) < 0 || fchmodat(root, ".", like->st_mode & ALLPERMS, 0) < 0 ||
	    (!geteuid() && fchownat(root, ".", like->st_uid, like->st_gid, 0) < 0))
		return -errno;
	int r = cover_attach(root, dir, "");
	if (r < 0)
		return r;
	covers = xrealloc(covers, cover_count + 1, sizeof(*covers));
	covers[cover_count] = (struct cover){ TAKE_FD(root), st.st_dev, like->st_mode & S_ISVTX, false };
	return covers[cover_count++].root;
}

static const struct cover *cover_of(const struct stat *st)
{
	for (size_t i = 0; i < cover_count; i++)
		if (covers[i].device == st->st_dev)
			return &covers[i];
	return NULL;
}

bool cover_is_blank(int fd)
{
	struct stat st;
	return fstat(fd, &st) == 0 && cover_of(&st) && cover_of(&st)->hides;
}

static bool is_root(int dir)
{
	struct statx its, root;
	return statx(dir, "", AT_EMPTY_PATH, STATX_INO | STATX_MNT_ID, &its) == 0 &&
	       statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &root) == 0 && its.stx_ino == root.stx_ino &&
	       its.stx_mnt_id == root.stx_mnt_id;
}

/* A process's root does not follow what is mounted on it. */
static int follow_root(int cover)
{
	return fchdir(cover) < 0 || chroot(".") < 0 ? -errno : 0;
}

static int copy_link(int from, int cover, const char *name)
{
	char target[PATH_MAX] = "";
	if (readlinkat(from, name, target, sizeof(target) - 1) < 0 || symlinkat(target, cover, name) < 0)
		return -errno;
	return 0;
}

static int bind_entry(int from, int cover, const char *name, bool is_directory)
{
	auto_close int tree = open_tree(from, name, TREE_FLAGS | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT);
	if (tree < 0 || (is_directory ? mkdirat(cover, name, 0) : mknodat(cover, name, S_IFREG, 0)) < 0)
		return -errno;
	return cover_attach(tree, cover, name);
}

/* What cannot be bound, such as a dead or an unbindable mount, becomes a link or is left out. */
static int repeat_entry(int from, int cover, const char *name, bool has_original)
{
	struct stat st;
	if (fstatat(from, name, &st, AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT) < 0)
		st.st_mode = S_IFREG;
	int r = -ENOTSUP;
	if (S_ISLNK(st.st_mode))
		r = copy_link(from, cover, name);
	else if (S_ISDIR(st.st_mode) || !has_original)
		r = bind_entry(from, cover, name, S_ISDIR(st.st_mode));
	if (r == 0 || !has_original)
		return 0;
	auto_free char *original = xasprintf(COVER_ORIGINAL "/%s", name);
	return symlinkat(original, cover, name) < 0 ? -errno : 0;
}

static int keep_original(int cover, int original)
{
	return mkdirat(cover, COVER_ORIGINAL, 0) < 0 ? -errno : cover_attach(original, cover, COVER_ORIGINAL);
}

/* A cover with the directory's entries. If one is omitted, there can be no way to the original. */
static int lay_full(int dir, const struct stat *like, const char *omitted)
{
	auto_dir DIR *entries = file_list(dir, ".");
	if (!entries)
		return -errno;
	auto_close int original = omitted ? -1 : cover_copy_tree(dir, "");
	bool covers_root = is_root(dir);
	int cover = !omitted && original < 0 ? original : lay_empty(dir, like);
	int r = cover < 0 || omitted ? cover : keep_original(cover, original);
	for (const char *name; r >= 0 && (name = file_next_name(entries));)
		if (!text_equal(name, omitted ? omitted : COVER_ORIGINAL))
			r = repeat_entry(dirfd(entries), cover, name, !omitted);
	r = r >= 0 && covers_root ? follow_root(cover) : r;
	return r < 0 ? r : cover;
}

/* Mounting something on the file would not do: that ends when the host replaces it. */
static int omit(char *path)
{
	char *slash = strrchr(path, '/');
	auto_free char *parent = xstrndup(path, (size_t)(slash + 1 - path));
	auto_close int dir = open(parent, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct stat st;
	if (dir < 0 || fstat(dir, &st) < 0)
		return -errno;
	if (!cover_of(&st))
		return lay_full(dir, &st, slash + 1);
	return umount2(path, MNT_DETACH) < 0 || unlink(path) < 0 ? -errno : 0;
}

static int empty(const char *path, struct stat *st)
{
	auto_close int dir = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	st->st_mode &= ~(mode_t)S_ISVTX;
	int cover = dir < 0 ? -errno : lay_empty(dir, st);
	if (cover >= 0)
		covers[cover_count - 1].hides = true;
	return cover;
}

int cover_hide(const char *path, struct err *e)
{
	auto_free char *real = realpath(path, NULL);
	struct stat st;
	if (!real && (errno == ENOENT || errno == ENOTDIR || (errno == EACCES && geteuid())))
		return 0;
	int r = !real || stat(real, &st) < 0 ? -errno : S_ISDIR(st.st_mode) ? empty(real, &st) : omit(real);
	return r < 0 ? err_set(e, r, "hide %s", path) : 0;
}

int cover_over(int dir, struct err *e)
{
	struct stat st;
	int cover = fstat(dir, &st) < 0 ? -errno : cover_of(&st) ? dir : lay_full(dir, &st, NULL);
	int copy = cover < 0 ? cover : fcntl(cover, F_DUPFD_CLOEXEC, 0);
	return copy < 0 ? err_set(e, cover < 0 ? cover : -errno, "cover the directory that lacks it") : copy;
}

static int seal(int root)
{
	auto_close int filesystem = fspick(root, "", FSPICK_CLOEXEC | FSPICK_EMPTY_PATH);
	if (filesystem < 0 || fsconfig(filesystem, FSCONFIG_SET_FLAG, "ro", NULL, 0) < 0 ||
	    fsconfig(filesystem, FSCONFIG_CMD_RECONFIGURE, NULL, NULL, 0) < 0)
		return -errno;
	return 0;
}

int cover_seal_all(struct err *e)
{
	int r = 0;
	while (cover_count) {
		struct cover *cover = &covers[--cover_count];
		r = r < 0 || cover->is_scratch ? r : seal(cover->root);
		close_if_open(&cover->root);
	}
	free_and_clear(&covers);
	return r < 0 ? err_set(e, r, "make a directory read-only") : 0;
}
