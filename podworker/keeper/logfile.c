#include "podworker/keeper/logfile.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/file.h"
#include "base/log.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/keeper/bell.h"

/* A reader removes what was kept for it, unless it is killed. */
#define SWEEP_MS SECONDS(5)

static LIST_HEAD(, logfile) logs;
static int64_t max_bytes, max_files;

static void complain(struct logfile *log, const char *what, int code)
{
	if (log_is_due(&log->next_complaint_ms))
		bell_warn("FailedLogRotation", "Cannot %s %s: %s", what, log->path, strerror(-code));
}

static int64_t surplus(const struct logset *set)
{
	return set->files[set->count - (size_t)(max_files - 1)].bytes_before - set->files[0].bytes_before;
}

static void prune(void *arg)
{
	struct logfile *log = arg;
	int r;
	while ((r = logset_prune(&log->rotated, max_files)) == -EWOULDBLOCK &&
	       surplus(&log->rotated) > LOGFILE_SURPLUS_MAX &&
	       (r = logset_remove_oldest(&log->rotated, false)) == 0)
		;
	loop_timer_stop(&log->sweep);
	if (r == -EWOULDBLOCK)
		loop_timer_in(&log->sweep, SWEEP_MS, prune, log);
	else if (r < 0)
		complain(log, "remove the oldest file of", r);
}

void logfile_set_limits(const char *text)
{
	auto_free char *copy = xstrdup(text);
	char *rest = copy;
	int64_t bytes, files;
	if (text_to_int(strsep(&rest, " "), &bytes) < 0 || text_to_int(strsep(&rest, " "), &files) < 0)
		return;
	max_bytes = bytes;
	max_files = files;
	for (struct logfile *log = LIST_FIRST(&logs); log; log = LIST_NEXT(log, link))
		prune(log);
}

static void weigh(struct logfile *log, struct logset_file *file, int64_t size)
{
	file->bytes_before = log->rotated_bytes;
	log->rotated_bytes += MAX(size, LOGFILE_LEAST_WEIGHT);
}

static int64_t inode_of(const struct stat *st)
{
	return (int64_t)(st->st_ino & INT64_MAX);
}

static int open_current(struct logfile *log)
{
	log->fd = open(log->path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
	struct stat st;
	if (log->fd < 0 || fstat(log->fd, &st) < 0)
		return -errno;
	log->inode = inode_of(&st);
	return 0;
}

int logfile_open(struct logfile *log, const char *path, struct err *e)
{
	*log = (struct logfile){ .path = xstrdup(path) };
	LIST_INSERT_HEAD(&logs, log, link);
	log->rotated.path = log->path;
	logset_load(&log->rotated);
	for (size_t i = 0; i < log->rotated.count; i++) {
		auto_free char *rotated = logset_path(&log->rotated, log->rotated.files[i].stamp);
		struct stat st;
		weigh(log, &log->rotated.files[i], stat(rotated, &st) == 0 ? st.st_size : 0);
	}
	prune(log);
	int r = open_current(log);
	return r < 0 ? err_set(e, r, "open %s", path) : 0;
}

void logfile_close(struct logfile *log)
{
	prune(log);
	loop_timer_stop(&log->sweep);
	LIST_REMOVE(log, link);
	logset_free(&log->rotated);
	close_if_open(&log->fd);
	free_and_clear(&log->path);
}

static void retire_current(struct logfile *log, int64_t size)
{
	int64_t now_s = clock_wall_s(), stamp = MAX(now_s, logset_newest(&log->rotated) + 1);
	auto_free char *rotated = logset_path(&log->rotated, stamp);
	CRASH_STEP("rename", "log");
	if (rename(log->path, rotated) == 0) {
		weigh(log, logset_add(&log->rotated, stamp), size);
	} else if (errno != ENOENT) { /* one that somebody removed only needs a successor */
		complain(log, "rotate", -errno);
		return;
	}
	close_if_open(&log->fd);
}

/* By logrotate, or by somebody who needs the room. Nobody would find what is written to it. */
static bool is_taken_away(const struct logfile *log)
{
	struct stat st;
	return stat(log->path, &st) == 0 ? inode_of(&st) != log->inode : errno == ENOENT;
}

static void open_successor(struct logfile *log)
{
	prune(log); /* first, for a full disk */
	int r = open_current(log);
	if (r == -ENOENT) {
		auto_free char *dir = file_absolute(log->path, "..");
		r = file_make_dirs(AT_FDCWD, dir, 0755, &(struct err){ "" });
		r = r < 0 ? r : open_current(log);
	}
	if (r < 0)
		complain(log, "open", r);
}

size_t logfile_make_room(struct logfile *log)
{
	if (is_taken_away(log))
		close_if_open(&log->fd);
	int64_t size = logfile_size(log);
	if (max_bytes > 0 && size >= max_bytes)
		retire_current(log, size);
	if (log->fd < 0) {
		open_successor(log);
		size = logfile_size(log);
	}
	return size >= 0 && size < max_bytes ? (size_t)(max_bytes - size) : 0;
}

int64_t logfile_size(const struct logfile *log)
{
	return lseek(log->fd, 0, SEEK_END);
}

void logfile_mend(const struct logfile *log)
{
	int64_t size = logfile_size(log), whole = size;
	for (const char *newline = NULL; whole > 0 && !newline;) {
		char tail[1024];
		int64_t len = whole < (int64_t)sizeof(tail) ? whole : (int64_t)sizeof(tail);
		if (pread(log->fd, tail, (size_t)len, whole - len) != len)
			return;
		newline = memrchr(tail, '\n', (size_t)len);
		whole -= newline ? tail + len - (newline + 1) : len;
	}
	if (whole < size && ftruncate(log->fd, whole) < 0)
		log_warn("cut a torn record off %s: %s", log->path, strerror(errno));
}

void logfile_append(struct logfile *log, const char *data, size_t len)
{
	CRASH_STEP("append", "log");
	int r = file_write_all(log->fd, data, len);
	if (r == 0)
		return;
	logfile_mend(log);
	if (log_is_due(&log->next_complaint_ms))
		bell_warn("FailedLogWrite", "Output is being lost: write %s: %s", log->path, strerror(-r));
}
