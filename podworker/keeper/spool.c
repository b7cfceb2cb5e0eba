#include "podworker/keeper/spool.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/file.h"
#include "base/text.h"
#include "proto/keeper.h"

#define PAGE 4096
#define MARK_MAX 256

#define NUMBERS(m)                                                                                           \
	{                                                                                                    \
		&(m).logged[0], &(m).logged[1], &(m).batch.stream, &(m).batch.len, &(m).batch.wall_ns,       \
			&(m).batch.log_inode, &(m).batch.log_size                                            \
	}

/* In place: a write within one page is not torn by a kill, and needs no new space. */
static void write_mark(struct spool *spool)
{
	CRASH_STEP("mark", spool->mark.batch.len ? "batch" : "logged");
	const int64_t *numbers[] = NUMBERS(spool->mark);
	char line[MARK_MAX];
	size_t len = (size_t)snprintf(line, sizeof(line), "%d", SPOOL_VERSION);
	for (size_t i = 0; i < COUNT(numbers); i++)
		len += (size_t)snprintf(line + len, sizeof(line) - len, " %lld", (long long)*numbers[i]);
	line[len++] = '\n';
	spool->is_marked = pwrite(spool->mark_fd, line, len, 0) == (ssize_t)len;
}

static bool read_mark(struct spool *spool)
{
	struct mark mark;
	int64_t version, *numbers[] = NUMBERS(mark);
	char line[MARK_MAX] = "", *rest = line;
	if (pread(spool->mark_fd, line, sizeof(line) - 1, 0) <= 0 ||
	    text_to_int(strsep(&rest, " "), &version) < 0 || version != SPOOL_VERSION)
		return false;
	for (size_t i = 0; i < COUNT(numbers); i++)
		if (text_to_int(strsep(&rest, " \n"), numbers[i]) < 0 || *numbers[i] < 0 || !rest)
			return false;
	if (mark.logged[0] > spool->sizes[0] || mark.logged[1] > spool->sizes[1] ||
	    mark.batch.stream >= SPOOL_STREAMS)
		return false;
	spool->mark = mark;
	return true;
}

static int punch(int fd, int64_t from, int64_t len)
{
	return fallocate(fd, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE, from, len);
}

static char *file_name(int stream)
{
	return xasprintf("%s.spool", keeper_streams[stream]);
}

void spool_open(struct spool *spool, int dirfd)
{
	*spool = (struct spool){ .dirfd = dirfd,
				 .mark_fd = openat(dirfd, "mark", O_RDWR | O_CREAT | O_CLOEXEC, 0600) };
	for (int i = 0; i < SPOOL_STREAMS; i++) {
		auto_free char *name = file_name(i);
		auto_close int fd = openat(dirfd, name, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
		int64_t size = lseek(fd, 0, SEEK_END);
		/* Where there are no holes, it would grow for ever. */
		bool is_usable = size >= 0 && (punch(fd, size, 1) == 0 || errno != EOPNOTSUPP);
		spool->fds[i] = is_usable ? TAKE_FD(fd) : -1;
		spool->mark.logged[i] = spool->sizes[i] = is_usable ? size : 0;
	}
	spool->is_marked = read_mark(spool);
}

void spool_remove(struct spool *spool)
{
	close_if_open(&spool->mark_fd);
	unlinkat(spool->dirfd, "mark", 0);
	for (int i = 0; i < SPOOL_STREAMS; i++) {
		auto_free char *name = file_name(i);
		close_if_open(&spool->fds[i]);
		unlinkat(spool->dirfd, name, 0);
	}
}

ssize_t spool_fill(struct spool *spool, int stream, int fifo)
{
	if (!spool->is_marked)
		write_mark(spool);
	if (!spool->is_marked)
		return -ENOSPC;
	CRASH_STEP("splice", keeper_streams[stream]);
	ssize_t len = splice(fifo, NULL, spool->fds[stream], &(loff_t){ spool->sizes[stream] },
			     SPOOL_FILL_MAX, SPLICE_F_NONBLOCK);
	if (len < 0)
		return -errno;
	spool->sizes[stream] += len;
	return len;
}

size_t spool_latest(const struct spool *spool, int stream, char *data, size_t len)
{
	ssize_t got = pread(spool->fds[stream], data, len, spool->sizes[stream] - (int64_t)len);
	return got > 0 ? (size_t)got : 0;
}

size_t spool_peek(const struct spool *spool, int stream, char *data, size_t most)
{
	int64_t from = spool->mark.logged[stream];
	ssize_t len = from < spool->sizes[stream] ? pread(spool->fds[stream], data, most, from) : 0;
	return len > 0 ? (size_t)len : 0;
}

void spool_begin(struct spool *spool, struct batch batch)
{
	spool->mark.batch = batch;
	write_mark(spool);
}

void spool_commit(struct spool *spool)
{
	int64_t stream = spool->mark.batch.stream;
	int64_t logged = spool->mark.logged[stream] += spool->mark.batch.len;
	spool->mark.batch = (struct batch){ 0 };
	write_mark(spool);
	/* From the very start, since only a hole that covers a page frees it, and pages may be larger. */
	if (spool->is_marked && logged - spool->freed[stream] >= PAGE) {
		spool->freed[stream] = logged - logged % PAGE;
		punch(spool->fds[stream], 0, spool->freed[stream]);
	}
}
