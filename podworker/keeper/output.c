#include "podworker/keeper/output.h"

#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/log.h"

#define CHUNK 16384

int output_open_fifo(int dirfd, const char *name, int flags)
{
	/* Any user in the container may open /dev/stdout anew. The directory keeps everyone else out. */
	if (mkfifoat(dirfd, name, 0600) == 0 ? fchmodat(dirfd, name, 0666, 0) < 0 : errno != EEXIST)
		return -errno;
	int fd = openat(dirfd, name, O_RDWR | O_CLOEXEC | flags);
	return fd < 0 ? -errno : fd;
}

/* If the disk is full, lines are lost and the container runs on. */
static void write_log(const struct output *output, const struct buf *records)
{
	static int64_t next_complaint;
	int r = file_write_all(output->log_fd, records->data, records->len);
	if (r < 0 && log_is_due(&next_complaint))
		log_warn("write a container's log: %s", strerror(-r));
}

static ssize_t copy_chunk(struct output_stream *stream)
{
	char chunk[CHUNK];
	ssize_t len = read(stream->io.fd, chunk, sizeof(chunk));
	if (len > 0) {
		auto_buf struct buf records = { 0 };
		crilog_feed(&stream->records, chunk, (size_t)len, clock_format(clock_wall_ns(), 9).text,
			    &records);
		write_log(stream->output, &records);
	}
	return len;
}

static void on_readable(void *arg)
{
	copy_chunk(arg);
}

int output_start(struct output *output, int dirfd, const char *log_path, struct err *e)
{
	output->log_fd = open(log_path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0640);
	int r = output->log_fd < 0 ? err_set(e, -errno, "open %s", log_path) : 0;
	/* Read even without a log, or a container that already runs would block. */
	for (int i = 0; i < 2; i++) {
		struct output_stream *stream = &output->streams[i];
		*stream = (struct output_stream){ .output = output, .records.name = i ? "stderr" : "stdout" };
		int fd = output_open_fifo(dirfd, stream->records.name, O_NONBLOCK);
		if (fd < 0)
			return err_set(e, fd, "open the %s FIFO", stream->records.name);
		loop_io_start(&stream->io, fd, EPOLLIN, on_readable, stream);
	}
	return r;
}

static void drain(struct output_stream *stream)
{
	/* Only what is there now: a process that outlived the container could write for ever. */
	int waiting = 0;
	ioctl(stream->io.fd, FIONREAD, &waiting);
	for (ssize_t len; waiting > 0 && (len = copy_chunk(stream)) > 0;)
		waiting -= (int)len;
	auto_buf struct buf records = { 0 };
	crilog_finish(&stream->records, clock_format(clock_wall_ns(), 9).text, &records);
	write_log(stream->output, &records);
	loop_io_close(&stream->io);
}

void output_stop(struct output *output)
{
	if (!output->streams[0].output)
		return;
	for (int i = 0; i < 2; i++)
		if (output->streams[i].io.fn)
			drain(&output->streams[i]);
	close_if_open(&output->log_fd);
}
