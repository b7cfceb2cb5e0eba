#include "podworker/keeper/output.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "base/clock.h"
#include "podworker/keeper/crilog.h"
#include "proto/keeper.h"

/* Two whole records, and the byte that tells whether the second ends its line. */
#define WINDOW ((size_t)2 * CRILOG_RECORD_MAX + 1)

static size_t format(int64_t stream, int64_t wall_ns, struct crilog_input input, struct buf *records)
{
	struct stamp stamp = clock_format(wall_ns, 9);
	input.stream = keeper_streams[stream];
	input.stamp = stamp.text;
	return crilog_format(&input, records);
}

/* Returns whether there was anything to log. */
static bool log_batch(struct output *output, int stream, bool is_all)
{
	char data[WINDOW];
	size_t len = spool_peek(&output->spool, stream, data, sizeof(data));
	if (!len)
		return false;
	struct crilog_input input = { .data = data, .len = len, .is_all = is_all && len < sizeof(data) };
	input.room = logfile_make_room(&output->log); /* between batches, so that none spans two files */
	struct batch batch = { .stream = stream, .wall_ns = clock_wall_ns(), .log_inode = output->log.inode };
	auto_buf struct buf records = { 0 };
	batch.len = (int64_t)format(stream, batch.wall_ns, input, &records);
	if (!batch.len)
		return false;
	batch.log_size = output->log.fd < 0 ? 0 : logfile_size(&output->log);
	spool_begin(&output->spool, batch);
	logfile_append(&output->log, records.data, records.len);
	spool_commit(&output->spool);
	return true;
}

static void log_spooled(struct output *output, int stream, bool is_all)
{
	while (log_batch(output, stream, is_all))
		;
}

/* If the log was emptied or replaced meanwhile, the batch stays in the spool, and is logged whole. */
static void finish_batch(struct output *output)
{
	const struct batch *batch = &output->spool.mark.batch;
	int64_t written = logfile_size(&output->log) - batch->log_size;
	if (!batch->len || batch->len > (int64_t)WINDOW || batch->log_inode != output->log.inode ||
	    written < 0)
		return;
	char data[WINDOW];
	struct crilog_input input = { .data = data, .is_all = true };
	input.len = spool_peek(&output->spool, (int)batch->stream, data, (size_t)batch->len);
	auto_buf struct buf records = { 0 };
	if ((int64_t)format(batch->stream, batch->wall_ns, input, &records) != batch->len)
		return;
	if ((size_t)written < records.len)
		logfile_append(&output->log, records.data + written, records.len - (size_t)written);
	spool_commit(&output->spool);
}

static ssize_t copy_plainly(const struct output_stream *stream)
{
	log_spooled(stream->output, stream->number, true);
	char data[WINDOW];
	ssize_t len = read(stream->io.fd, data, sizeof(data));
	for (size_t at = 0; (ssize_t)at < len;) {
		struct crilog_input input = { .data = data + at, .len = (size_t)len - at, .is_all = true };
		input.room = logfile_make_room(&stream->output->log);
		auto_buf struct buf records = { 0 };
		at += format(stream->number, clock_wall_ns(), input, &records);
		logfile_append(&stream->output->log, records.data, records.len);
	}
	return len;
}

static ssize_t copy_chunk(const struct output_stream *stream)
{
	ssize_t len = spool_fill(&stream->output->spool, stream->number, stream->io.fd);
	if (len < 0 && len != -EAGAIN)
		return copy_plainly(stream);
	log_spooled(stream->output, stream->number, false);
	return len;
}

static void on_readable(void *arg)
{
	copy_chunk(arg);
}

int output_start(struct output *output, int dirfd, const char *log_path, struct err *e)
{
	int r = logfile_open(&output->log, log_path, e);
	spool_open(&output->spool, dirfd);
	finish_batch(output);
	logfile_mend(&output->log);
	/* Read even without a log, or a container that already runs would block. */
	for (int i = 0; i < SPOOL_STREAMS; i++) {
		struct output_stream *stream = &output->streams[i];
		*stream = (struct output_stream){ .output = output, .number = i };
		log_spooled(output, i, false);
		int fd = keeper_open_fifo(dirfd, keeper_streams[i], O_NONBLOCK);
		if (fd < 0)
			return err_set(e, fd, "open the %s FIFO", keeper_streams[i]);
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
	log_spooled(stream->output, stream->number, true);
	loop_io_close(&stream->io);
}

void output_stop(struct output *output)
{
	if (!output->log.path)
		return;
	for (int i = 0; i < SPOOL_STREAMS; i++)
		if (output->streams[i].io.fn)
			drain(&output->streams[i]);
	spool_remove(&output->spool);
	logfile_close(&output->log);
}
