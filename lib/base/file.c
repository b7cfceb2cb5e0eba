#include "base/file.h"

#include <libgen.h>
#include <linux/openat2.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/text.h"

/* Directories below this depth are moved to the top first, which bounds descriptors and stack. */
#define REMOVE_DEPTH 64

int file_write_all(int fd, const void *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = write(fd, (const char *)data + done, len - done);
		if (n < 0 && errno != EINTR)
			return -errno;
		done += n > 0 ? (size_t)n : 0;
	}
	return 0;
}

int file_read_fd(int fd, size_t max, struct buf *out)
{
	char chunk[4096];
	for (size_t total = 0;;) {
		ssize_t n = TEMP_FAILURE_RETRY(read(fd, chunk, sizeof(chunk)));
		if (n < 0)
			return -errno;
		total += (size_t)n;
		if (total > max)
			return -EFBIG;
		buf_add(out, chunk, (size_t)n);
		if (!n)
			return 0;
	}
}

int file_read(int dirfd, const char *path, size_t max, struct buf *out, struct err *e)
{
	auto_close int fd = openat(dirfd, path, O_RDONLY | O_CLOEXEC | O_NOCTTY);
	int r = fd < 0 ? -errno : file_read_fd(fd, max, out);
	if (r == -EFBIG)
		return err_msg(e, r, "%s: larger than the limit of %zu bytes", path, max);
	return r < 0 ? err_set(e, r, "read %s", path) : 0;
}

char *file_first_line(const char *path)
{
	auto_buf struct buf content = { 0 };
	struct err e;
	if (file_read(AT_FDCWD, path, 65536, &content, &e) < 0)
		return NULL;
	return xstrndup(buf_str(&content), strcspn(buf_str(&content), "\n"));
}

char *file_last_line(int fd)
{
	auto_buf struct buf said = { 0 };
	lseek(fd, 0, SEEK_SET);
	file_read_fd(fd, 1 << 20, &said);
	auto_free char *text = text_trimmed(buf_str(&said));
	const char *newline = strrchr(text, '\n');
	return xstrdup(newline ? newline + 1 : text);
}

void file_stamp(struct buf *stamp, const char *path)
{
	struct stat st = { 0 };
	if (path)
		stat(path, &st);
	buf_printf(stamp, "%s %llu %lld %lld.%ld ", path ? path : "", (unsigned long long)st.st_ino,
		   (long long)st.st_size, (long long)st.st_ctim.tv_sec, st.st_ctim.tv_nsec);
}

bool file_exists(int dirfd, const char *path)
{
	struct stat st;
	return fstatat(dirfd, path, &st, AT_SYMLINK_NOFOLLOW) == 0;
}

static void walk(struct buf *at, const char *path)
{
	if (*path == '/')
		at->len = 0;
	for (size_t len; *(path += strspn(path, "/")); path += len) {
		len = strcspn(path, "/");
		if (len == 2 && text_starts(path, "..")) {
			while (at->len && at->data[--at->len] != '/')
				;
		} else if (len > 1 || *path != '.') {
			buf_printf(at, "/%.*s", (int)len, path);
		}
	}
}

char *file_absolute(const char *base, const char *path)
{
	auto_free char *working = getcwd(NULL, 0);
	struct buf at = { 0 };
	walk(&at, working ? working : "");
	walk(&at, base ? base : "");
	walk(&at, path);
	buf_puts(&at, at.len ? "" : "/");
	return buf_take(&at);
}

static int fill(int dirfd, const char *path, const void *data, size_t len, mode_t mode, bool sync)
{
	auto_close int fd = openat(dirfd, path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (fd < 0 || fchmod(fd, mode) < 0)
		return -errno;
	int r = file_write_all(fd, data, len);
	return r == 0 && sync && fsync(fd) < 0 ? -errno : r;
}

static int sync_parent(int dirfd, const char *path)
{
	auto_free char *copy = xstrdup(path);
	auto_close int fd = openat(dirfd, dirname(copy), O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return fd < 0 || fsync(fd) < 0 ? -errno : 0;
}

static int replace(int dirfd, const char *path, const void *data, size_t len, mode_t mode, bool sync)
{
	auto_free char *draft = xasprintf("%s.new", path);
	int r = fill(dirfd, draft, data, len, mode, sync);
	CRASH_POINT(NULL, "save", path, "drafted");
	if (r == 0 && renameat(dirfd, draft, dirfd, path) < 0)
		r = -errno;
	if (r < 0)
		unlinkat(dirfd, draft, 0);
	return r == 0 && sync ? sync_parent(dirfd, path) : r;
}

int file_write(int dirfd, const char *path, const void *data, size_t len, mode_t mode,
	       enum file_manner manner, struct err *e)
{
	CRASH_STEP("save", path);
	int r = manner == FILE_IN_PLACE ? fill(dirfd, path, data, len, mode, false)
					: replace(dirfd, path, data, len, mode, manner == FILE_DURABLE);
	return r < 0 ? err_set(e, r, "write %s", path) : 0;
}

int file_poke(const char *path, const char *text, struct err *e)
{
	auto_close int fd = open(path, O_WRONLY | O_CLOEXEC);
	int r = fd < 0 ? -errno : file_write_all(fd, text, strlen(text));
	return r < 0 ? err_set(e, r, "write \"%s\" to %s", text, path) : 0;
}

int file_make_dirs(int dirfd, const char *path, mode_t mode, struct err *e)
{
	CRASH_STEP("mkdir", file_exists(dirfd, path) ? NULL : path);
	if (mkdirat(dirfd, path, mode) == 0)
		return 0;
	auto_free char *partial = xstrdup(path);
	for (char *end = partial; errno == ENOENT && *end; end++) {
		if (*end != '/' || end == partial)
			continue;
		*end = '\0';
		if (mkdirat(dirfd, partial, mode) < 0 && errno != EEXIST)
			return err_set(e, -errno, "create directory %s", partial);
		errno = ENOENT;
		*end = '/';
	}
	struct stat st;
	if ((mkdirat(dirfd, path, mode) < 0 && errno != EEXIST) || fstatat(dirfd, path, &st, 0) < 0)
		return err_set(e, -errno, "create directory %s", path);
	return S_ISDIR(st.st_mode) ? 0 : err_set(e, -ENOTDIR, "create directory %s", path);
}

static int open_resolving(int dirfd, const char *path, int flags, mode_t mode, uint64_t resolve)
{
	struct open_how how = { .flags = (uint64_t)(flags | O_CLOEXEC),
				.mode = flags & O_CREAT ? mode : 0,
				.resolve = resolve };
	/* EAGAIN: a rename or mount anywhere on the machine raced with a "..". */
	for (int tries = 0;; tries++) {
		int fd = (int)syscall(SYS_openat2, dirfd, path, &how, sizeof(how));
		if (fd >= 0 || errno != EAGAIN || tries == 100)
			return fd < 0 ? -errno : fd;
	}
}

int file_open_in_root(int rootfd, const char *path, int flags, mode_t mode)
{
	return open_resolving(rootfd, path, flags, mode, RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS);
}

int file_in_memory(const void *data, size_t len)
{
	auto_close int fd = memfd_create("podvisor", MFD_CLOEXEC);
	int r = fd < 0 ? -errno : file_write_all(fd, data, len);
	if (r < 0)
		return r;
	lseek(fd, 0, SEEK_SET);
	return TAKE_FD(fd);
}

static DIR *list_opened(int fd)
{
	DIR *dir = fd < 0 ? NULL : fdopendir(fd);
	if (!dir)
		close_if_open(&fd);
	return dir;
}

DIR *file_list(int dirfd, const char *path)
{
	return list_opened(openat(dirfd, path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

DIR *file_list_child(int dirfd, const char *name)
{
	return list_opened(open_resolving(dirfd, name, O_RDONLY | O_DIRECTORY, 0,
					  RESOLVE_NO_XDEV | RESOLVE_NO_SYMLINKS));
}

const char *file_next_name(DIR *dir)
{
	for (const struct dirent *entry; (entry = readdir(dir));)
		if (!text_equal(entry->d_name, ".") && !text_equal(entry->d_name, ".."))
			return entry->d_name;
	return NULL;
}

struct removal {
	int top;
	bool moved; /* a deep directory went to the top, which must be read again */
};

static int move_to_top(struct removal *removal, int dirfd, const char *name)
{
	char fresh[33];
	text_random_hex(fresh, sizeof(fresh) - 1);
	if (renameat(dirfd, name, removal->top, fresh) < 0)
		return -errno;
	removal->moved = true;
	return 0;
}

/* Anyone but root must first give a directory's owner back the right to empty or move it. */
static int unlock(int parent, const char *name)
{
	struct stat st;
	if (!geteuid() || fstatat(parent, name, &st, AT_SYMLINK_NOFOLLOW) < 0 || !(~st.st_mode & S_IRWXU))
		return 0;
	return fchmodat(parent, name, S_IRWXU, AT_SYMLINK_NOFOLLOW);
}

static int remove_entry(struct removal *removal, int parent, const char *name, int depth)
{
	if (unlinkat(parent, name, 0) == 0 || errno == ENOENT)
		return 0;
	if (errno != EISDIR)
		return -errno;
	unlock(parent, name); /* if that fails, so does what follows */
	if (depth > REMOVE_DEPTH)
		return move_to_top(removal, parent, name);

	auto_dir DIR *dir = file_list_child(parent, name);
	if (!dir)
		return errno == EXDEV ? -EBUSY : -errno;

	int first_error = 0;
	do {
		if (depth == 0) {
			*removal = (struct removal){ .top = dirfd(dir) };
			rewinddir(dir);
		}
		for (const char *child; (child = file_next_name(dir));) {
			int r = remove_entry(removal, dirfd(dir), child, depth + 1);
			first_error = first_error ? first_error : r;
		}
	} while (depth == 0 && removal->moved);
	if (first_error)
		return first_error;
	return unlinkat(parent, name, AT_REMOVEDIR) < 0 ? -errno : 0;
}

int file_remove_tree(int dirfd, const char *path, struct err *e)
{
	auto_free char *head = xstrdup(path);
	auto_free char *tail = xstrdup(path);
	const char *name = basename(tail);
	/* Each of these would empty a directory that the caller did not name. */
	if (text_equal(name, ".") || text_equal(name, "..") || text_equal(name, "/"))
		return err_set(e, -EINVAL, "remove \"%s\"", path);
	auto_close int parent = openat(dirfd, dirname(head), O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (parent < 0)
		return errno == ENOENT ? 0 : err_set(e, -errno, "remove %s", path);
	CRASH_STEP("remove", file_exists(parent, name) ? path : NULL);
	int r = remove_entry(&(struct removal){ 0 }, parent, name, 0);
	if (r == -EBUSY)
		return err_msg(e, r, "remove %s: something is still mounted there", path);
	return r < 0 ? err_set(e, r, "remove %s", path) : 0;
}
