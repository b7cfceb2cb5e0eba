#include "podworker/volume/hostpath.h"

#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

static const struct type {
	const char *name, *noun;
	mode_t format;
	bool creates;
} types[] = {
	{ "DirectoryOrCreate", "a directory", S_IFDIR, true },
	{ "Directory", "a directory", S_IFDIR, false },
	{ "FileOrCreate", "a file", S_IFREG, true },
	{ "File", "a file", S_IFREG, false },
	{ "Socket", "a socket file", S_IFSOCK, false },
	{ "CharDevice", "a character device", S_IFCHR, false },
	{ "BlockDevice", "a block device", S_IFBLK, false },
};

static int create(const char *path, mode_t format, struct err *e)
{
	if (format == S_IFDIR)
		return file_make_dirs(AT_FDCWD, path, 0755, e);
	auto_close int fd = open(path, O_RDONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0644);
	return fd < 0 ? err_set(e, -errno, "create %s", path) : 0;
}

int hostpath_check(const char *path, const char *type, struct err *e)
{
	for (const struct type *t = types; t < types + COUNT(types); t++) {
		if (!text_equal(t->name, type))
			continue;
		int r = t->creates && access(path, F_OK) < 0 ? create(path, t->format, e) : 0;
		struct stat st;
		if (r == 0 && (stat(path, &st) < 0 || (st.st_mode & S_IFMT) != t->format))
			return err_msg(e, -EINVAL, "hostPath type check failed: %s is not %s", path, t->noun);
		return r;
	}
	return *type ? err_msg(e, -EINVAL, "unknown hostPath type \"%s\"", type) : 0;
}
