#include "podworker/keeper/output.h"

#include <fcntl.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "podvisor/clock.h"
#include "podworker/keeper/crilog.h"
#include "proto/keeper.h"

/* Two whole records, and the byte that tells whether the second ends its line. */
#define WINDOW ((size_t)2 * CRILOG_RECORD_MAX + 1)
#define TERMINAL_CHUNK 32768    /* fits an empty FIFO, however it is cut */
#define TERMINAL_LAST_CHUNKS 32 /* more than a terminal holds */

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
	if (len > 0 && stream->output->tap)
		stream->output->tap(stream->output->tap_arg, stream->number, data, (size_t)len);
	for (size_t at = 0; (ssize_t)at < len;) {
		struct crilog_input input = { .data = data + at, .len = (size_t)len - at, .is_all = true };
		input.room = logfile_make_room(&stream->output->log);
		auto_buf struct buf records = { 0 };
		at += format(stream->number, clock_wall_ns(), input, &records);
		logfile_append(&stream->output->log, records.data, records.len);
	}
	return len;
}

/* Apart, so that its buffer is no part of the stack of a keeper that nobody attaches to. */
__attribute__((noinline)) static void tap_spooled(struct output *output, int stream, size_t len)
{
	char data[SPOOL_FILL_MAX];
	output->tap(output->tap_arg, stream, data, spool_latest(&output->spool, stream, data, len));
}

static ssize_t copy_chunk(const struct output_stream *stream)
{
	ssize_t len = spool_fill(&stream->output->spool, stream->number, stream->io.fd);
	if (len < 0 && len != -EAGAIN)
		return copy_plainly(stream);
	if (len > 0 && stream->output->tap)
		tap_spooled(stream->output, stream->number, (size_t)len);
	log_spooled(stream->output, stream->number, false);
	return len;
}

static void on_readable(void *arg)
{
	copy_chunk(arg);
}

static void on_terminal(void *arg);

/* A terminal that no process has open is always ready, yet one may open it again. */
static void watch_terminal(struct output *output, int master)
{
	uint32_t events =
		output->is_paused ? EPOLLET : EPOLLIN | (output->terminal_is_deserted ? EPOLLET : 0);
	loop_io_start(&output->terminal, master, events, on_terminal, output);
}

/* Returns whether there may be more. */
static bool copy_terminal(struct output *output)
{
	char data[TERMINAL_CHUNK];
	size_t len = 0;
	ssize_t more = 1;
	while (len < sizeof(data) && (more = read(output->terminal.fd, data + len, sizeof(data) - len)) > 0)
		len += (size_t)more;
	bool is_deserted = more == 0 || (more < 0 && errno != EAGAIN);
	if (TAKE_LEAVING(output->terminal_is_deserted, is_deserted) != is_deserted)
		watch_terminal(output, output->terminal.fd);
	if (len && write(output->streams[0].io.fd, data, len) > 0)
		while (copy_chunk(&output->streams[0]) > 0)
			;
	return more > 0;
}

static void on_terminal(void *arg)
{
	struct output *output = arg;
	if (!output->is_paused)
		copy_terminal(output);
}

void output_add_terminal(struct output *output, int master)
{
	if (output->streams[0].io.fn)
		watch_terminal(output, master);
}

void output_tap(struct output *output, output_tap_fn *tap, void *arg)
{
	output->tap = tap;
	output->tap_arg = arg;
}

void output_pause(struct output *output, bool is_paused)
{
	if (TAKE_LEAVING(output->is_paused, is_paused) == is_paused)
		return;
	for (int i = 0; i < SPOOL_STREAMS; i++) {
		struct output_stream *stream = &output->streams[i];
		if (stream->io.fn)
			loop_io_start(&stream->io, stream->io.fd, is_paused ? 0 : EPOLLIN, on_readable,
				      stream);
	}
	if (output->terminal.fn)
		watch_terminal(output, output->terminal.fd);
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
	for (int i = 0; output->terminal.fn && i < TERMINAL_LAST_CHUNKS && copy_terminal(output); i++)
		;
	loop_io_stop(&output->terminal);
	for (int i = 0; i < SPOOL_STREAMS; i++)
		if (output->streams[i].io.fn)
			drain(&output->streams[i]);
	spool_remove(&output->spool);
	logfile_close(&output->log);
}
