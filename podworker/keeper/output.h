/*
 * output.h - copies one instance's standard output and error to its log
 *
 * They are FIFOs in its directory, which the container holds open for reading
 * too: without a keeper it blocks when they are full, and loses nothing.
 *
 * Bytes go through the spool, and each batch of records is noted there before it
 * is appended. So after a kill at any moment the next keeper makes the same
 * batch again, and appends only what the log lacks of it. A collector that
 * follows the log sees nothing twice.
 *
 * While the spool has no room, the FIFOs are read plainly. Then a line may be
 * cut into more records than it needs, and a kill loses up to 32 KiB.
 *
 * What a terminal puts out is written to the stdout FIFO, and goes the same way.
 */
#pragma once

#include "base/loop.h"
#include "podworker/keeper/logfile.h"
#include "podworker/keeper/spool.h"

/* Is given each piece of a stream once, as it leaves the FIFO. */
typedef void output_tap_fn(void *arg, int stream, const char *data, size_t len);

struct output {
	struct logfile log;
	struct spool spool;
	struct output_stream {
		struct output *output;
		int number;
		struct loop_io io;
	} streams[SPOOL_STREAMS];
	struct loop_io terminal;
	bool is_paused, terminal_is_deserted;
	output_tap_fn *tap;
	void *tap_arg;
};

/* `output` is zeroed, and dirfd is borrowed. Stop it whatever the result. */
int output_start(struct output *output, int dirfd, const char *log_path, struct err *e);

/* Read this master too. It is borrowed until the stop. */
void output_add_terminal(struct output *output, int master);

/* NULL removes the tap. */
void output_tap(struct output *output, output_tap_fn *tap, void *arg);

/* While it is paused nothing is read, but by the stop. Both of these may be called from the tap. */
void output_pause(struct output *output, bool is_paused);

/* Copy what is left, and close. */
void output_stop(struct output *output);
