#include "proto/log/logcursor.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"

/* Each is lost only if the log is rotated twice between two system calls. */
#define OPEN_TRIES 100

static bool has_name(int fd)
{
	struct stat st;
	return fstat(fd, &st) == 0 && st.st_nlink > 0;
}

static bool is_same_file(int fd, int other)
{
	struct stat a, b;
	return fstat(fd, &a) == 0 && fstat(other, &b) == 0 && a.st_ino == b.st_ino && a.st_dev == b.st_dev;
}

/* Open and lock. Returns the descriptor, or -errno. */
static int hold(const char *path)
{
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0)
		return -errno;
	bool is_going = flock(fd, LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
	return is_going || !has_name(fd) ? -ENOENT : TAKE_FD(fd);
}

static int hold_rotated(const struct logcursor *c, size_t index)
{
	auto_free char *path = logset_path(&c->set, c->set.files[index].stamp);
	return hold(path);
}

/* The stamp that an open file was rotated to, even if it is removed by now; 0 if none; or -errno. */
static int64_t stamp_of(const struct logcursor *c, int fd)
{
	static const char removed[] = " (deleted)";
	char link[32], path[PATH_MAX];
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	ssize_t len = readlink(link, path, sizeof(path) - 1);
	if (len < 0)
		return -errno;
	path[len] = '\0';
	if (text_ends(path, removed))
		path[(size_t)len - strlen(removed)] = '\0';
	return logset_stamp(&c->set, basename(path));
}

/*
 * List the rotated files so that none is missing between two others: a listing is sure only of those
 * that were there when it began. Returns the current file, held, if it is known to follow the last of
 * them; else -ENOENT, or another error.
 */
static int survey(struct logcursor *c)
{
	auto_close int current = hold(c->set.path);
	int r = current < 0 && current != -ENOENT ? current : logset_load(&c->set);
	if (r < 0)
		return r;
	int64_t last = current < 0 ? logset_newest(&c->set) : stamp_of(c, current);
	if (last <= 0)
		return last < 0 ? (int)last : TAKE_FD(current);
	if (current < 0 && (r = logset_load(&c->set)) < 0)
		return r;
	c->set.count = logset_rank(&c->set, last);
	logset_add(&c->set, last);
	return -ENOENT;
}

static void enter(struct logcursor *c, int fd, int64_t offset)
{
	close_if_open(&c->fd);
	c->fd = fd;
	c->offset = c->unscanned = offset;
	c->is_in_long_record = c->is_astray = c->is_superseded = false;
}

static int failed(const struct logcursor *c, int code, struct err *e)
{
	return err_set(e, code, "read %s", c->set.path);
}

static int enter_at_end(struct logcursor *c, int fd, struct err *e)
{
	int64_t size = lseek(fd, 0, SEEK_END);
	int r = size < 0 ? failed(c, -errno, e) : 0;
	enter(c, fd, size);
	return r;
}

int logcursor_open(struct logcursor *c, const char *path, bool follows, int64_t max_files, struct err *e)
{
	*c = (struct logcursor){ .set.path = path, .max_files = max_files, .fd = -1, .last_fd = -1 };
	int fd = -ENOENT;
	for (int tries = 0; fd == -ENOENT && tries < OPEN_TRIES; tries++) {
		fd = survey(c);
		if (fd == -ENOENT && c->set.count)
			fd = hold_rotated(c, c->set.count - 1);
	}
	int r = fd < 0 ? failed(c, fd, e) : enter_at_end(c, fd, e);
	c->last_size = c->offset;
	if (r == 0 && !follows && (c->last_fd = fcntl(fd, F_DUPFD_CLOEXEC, 0)) < 0)
		return failed(c, -errno, e);
	return r;
}

void logcursor_close(struct logcursor *c)
{
	close_if_open(&c->fd);
	close_if_open(&c->last_fd);
	/* The keeper may have gone for good. */
	if (c->max_files) {
		auto_close int current = survey(c);
		logset_prune(&c->set, c->max_files);
	}
	logset_free(&c->set);
}

/* How many of the listed files are older than the cursor's. */
static size_t files_before(const struct logcursor *c)
{
	int64_t stamp = stamp_of(c, c->fd);
	return stamp > 0 ? logset_rank(&c->set, stamp) : c->set.count;
}

int logcursor_rewind(struct logcursor *c, struct err *e)
{
	c->offset = 0;
	for (size_t i = 0, count = files_before(c); i < count; i++) {
		int fd = hold_rotated(c, i);
		if (fd == -ENOENT)
			continue;
		if (fd < 0)
			return failed(c, fd, e);
		enter(c, fd, 0);
		break;
	}
	return 0;
}

int logcursor_step_back(struct logcursor *c, int64_t *records, char *window, struct err *e)
{
	if (!c->unscanned) {
		size_t count = files_before(c);
		int fd = count ? hold_rotated(c, count - 1) : -ENOENT;
		c->offset = 0;
		if (fd < 0)
			return fd == -ENOENT ? 0 : failed(c, fd, e);
		int r = enter_at_end(c, fd, e);
		if (r < 0)
			return r;
	}
	int64_t from = MAX(c->unscanned - (int64_t)LOGCURSOR_WINDOW, 0);
	ssize_t len = pread(c->fd, window, (size_t)(c->unscanned - from), from);
	if (len < 0)
		return failed(c, -errno, e);
	c->unscanned = from;
	/* The first newline that is met ends the last record, and so goes back over none. */
	for (const char *newline; (newline = memrchr(window, '\n', (size_t)len)); (*records)--) {
		len = newline - window;
		c->offset = from + len + 1;
		if (!*records)
			return 0;
	}
	return -EAGAIN;
}

static int overtaken(struct err *e)
{
	return err_msg(e, -ESTALE, "a part of the log was removed before it could be read");
}

/* From the end of a rotated file. */
static int advance(struct logcursor *c, int64_t stamp, struct err *e)
{
	auto_close int next = logset_newest(&c->set) > stamp ? -ENOENT : survey(c);
	if (next < 0 && next != -ENOENT)
		return failed(c, next, e);
	bool is_rotated = logset_newest(&c->set) > stamp;
	if (is_rotated) {
		close_if_open(&next);
		next = hold_rotated(c, logset_rank(&c->set, stamp + 1));
	}
	if (!has_name(c->fd) || (is_rotated && next == -ENOENT))
		return overtaken(e);
	if (next < 0)
		return next == -ENOENT ? 0 : failed(c, next, e);
	enter(c, TAKE_FD(next), 0);
	logset_prune(&c->set, c->max_files);
	return -EAGAIN;
}

/* From the end of a file that is no part of the set, so that its lock has kept no other. */
static int rejoin(struct logcursor *c, struct err *e)
{
	int64_t known = logset_newest(&c->set);
	auto_close int next = survey(c);
	if (next == -ENOENT || logset_newest(&c->set) > known)
		return overtaken(e);
	if (next < 0)
		return failed(c, next, e);
	enter(c, TAKE_FD(next), 0);
	return -EAGAIN;
}

/* At the end of the current file: has anyone but the keeper been at it? */
static int check_current(struct logcursor *c, struct err *e)
{
	struct stat ours, named;
	if (fstat(c->fd, &ours) < 0)
		return failed(c, -errno, e);
	if (ours.st_size < c->offset) { /* emptied */
		c->offset = 0;
		return -EAGAIN;
	}
	bool exists = stat(c->set.path, &named) == 0;
	c->is_astray = !exists || named.st_ino != ours.st_ino;
	if (c->is_astray && stamp_of(c, c->fd)) {
		c->is_astray = false;
		return -EAGAIN;
	}
	if (!c->is_astray || !exists || !named.st_size)
		return 0;
	/* The keeper writes to the new one, so one more read finds all that ours will ever have. */
	return TAKE_LEAVING(c->is_superseded, true) ? rejoin(c, e) : -EAGAIN;
}

/* As logcursor_read(), within one file. What is torn is read again next time: the keeper may cut it off. */
static ssize_t read_records(struct logcursor *c, char *window, size_t most, struct err *e)
{
	ssize_t len = pread(c->fd, window, most, c->offset);
	if (len < 0)
		return failed(c, -errno, e);
	const char *newline = (c->is_in_long_record ? memchr : memrchr)(window, '\n', (size_t)len);
	if (!newline && (size_t)len < LOGCURSOR_WINDOW)
		return 0;
	len = newline ? newline + 1 - window : len;
	c->offset += len;
	bool is_damaged = c->is_in_long_record || !newline;
	c->is_in_long_record = !newline;
	return is_damaged ? -EAGAIN : len;
}

ssize_t logcursor_read(struct logcursor *c, char *window, struct err *e)
{
	if (c->last_fd >= 0 && is_same_file(c->fd, c->last_fd))
		return read_records(c, window, MIN((size_t)(c->last_size - c->offset), LOGCURSOR_WINDOW), e);
	/* Before the read: only the end of a file that was rotated by then is its end for good. */
	int64_t stamp = stamp_of(c, c->fd);
	if (stamp < 0)
		return failed(c, (int)stamp, e);
	ssize_t len = read_records(c, window, LOGCURSOR_WINDOW, e);
	if (len)
		return len;
	return stamp ? advance(c, stamp, e) : check_current(c, e);
}
