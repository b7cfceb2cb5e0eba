#include "podworker/keeper/logfile.h"

#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/file.h"
#include "base/log.h"
#include "podworker/keeper/bell.h"

int logfile_open(struct logfile *log, const char *path, struct err *e)
{
	*log = (struct logfile){ .path = xstrdup(path) };
	log->fd = open(path, O_RDWR | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
	struct stat st;
	if (log->fd < 0 || fstat(log->fd, &st) < 0)
		return err_set(e, -errno, "open %s", path);
	log->inode = (int64_t)(st.st_ino & INT64_MAX);
	return 0;
}

void logfile_close(struct logfile *log)
{
	close_if_open(&log->fd);
	free_and_clear(&log->path);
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
