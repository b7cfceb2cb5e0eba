#include "podworker/volume/subpath.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/mount.h"
#include "base/text.h"

static bool climbs(const char *path)
{
	auto_free char *padded = xasprintf("/%s/", path);
	return strstr(padded, "/../");
}

/* The longest beginning of root/path that exists, without links, followed by the rest. NULL with errno. */
static char *resolve(const char *root, const char *path)
{
	auto_free char *whole = file_absolute(root, path);
	for (size_t len = strlen(whole);; len = (size_t)((char *)memrchr(whole, '/', len) - whole)) {
		auto_free char *head = xstrndup(whole, len ? len : 1);
		auto_free char *real = realpath(head, NULL);
		if (real)
			return xasprintf("%s%s", real, whole + len);
		if (errno != ENOENT || !len)
			return NULL;
	}
}

/* The part of a resolved path below root, or NULL. */
static char *below(const char *root, char *path)
{
	size_t len = text_equal(root, "/") ? 0 : strlen(root);
	return strncmp(path, root, len) == 0 && (!path[len] || path[len] == '/') ? path + len : NULL;
}

static int create(int parent, const char *name, mode_t mode)
{
	if (!S_ISDIR(mode))
		return mknodat(parent, name, S_IFREG | 0644, 0) < 0 && errno != EEXIST ? -errno : 0;
	/* In one step: after a kill between two, the next try would take the directory as it is. */
	mode_t mask = umask(0);
	int r = mkdirat(parent, name, mode & ALLPERMS) < 0 && errno != EEXIST ? -errno : 0;
	umask(mask);
	return r;
}

static int step_into(int parent, const char *name, mode_t mode_if_missing)
{
	int r = file_exists(parent, name) ? 0 : create(parent, name, mode_if_missing);
	if (r < 0)
		return r;
	auto_close int fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return -errno;
	return S_ISLNK(st.st_mode) ? -ELOOP : TAKE_FD(fd);
}

int subpath_open(const char *volume, const char *path, mode_t missing, struct err *e)
{
	if (*path == '/' || climbs(path))
		return err_msg(e, -EINVAL, "the path must be relative, and must not contain \"..\"");
	auto_free char *root = realpath(volume, NULL);
	auto_close int fd = root ? open(root, O_PATH | O_CLOEXEC) : -1;
	struct stat st;
	if (fd < 0 || fstat(fd, &st) < 0)
		return err_set(e, -errno, "open %s", volume);
	auto_free char *resolved = resolve(root, path);
	if (!resolved)
		return err_set(e, -errno, "follow the path");
	char *rest = below(root, resolved);
	if (!rest)
		return err_msg(e, -EXDEV, "a symbolic link leads outside the volume");

	for (const char *name; (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		auto_close int parent = TAKE_FD(fd);
		fd = step_into(parent, name, (rest ? S_IFDIR : missing) | (st.st_mode & ALLPERMS));
		if (fd == -ELOOP)
			return err_msg(e, fd, "a symbolic link leads nowhere, or has just been changed");
		if (fd < 0)
			return err_set(e, fd, "open or create the path");
	}
	return TAKE_FD(fd);
}

int subpath_bind(int fd, const char *target, bool shared, struct err *e)
{
	auto_free char *source = xasprintf("/proc/self/fd/%d", fd);
	auto_free char *parent = xstrdup(target);
	struct stat st;
	if (fstat(fd, &st) < 0)
		return err_set(e, -errno, "examine the path");
	mount_detach_alone(target);
	int r = file_remove_tree(AT_FDCWD, target, e); /* it may be of the other kind */
	r = r < 0 ? r : file_make_dirs(AT_FDCWD, dirname(parent), 0750, e);
	if (r < 0)
		return r;
	r = create(AT_FDCWD, target, (st.st_mode & S_IFMT) | 0750);
	r = r < 0 ? r : mount_attach(source, target, NULL, MS_BIND, NULL);
	r = r < 0 || shared ? r : mount_attach(NULL, target, NULL, MS_SLAVE, NULL);
	return r < 0 ? err_set(e, r, "mount it on %s", target) : 0;
}
