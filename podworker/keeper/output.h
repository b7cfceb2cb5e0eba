/*
 * output.h - copies one instance's standard output and error to its log
 *
 * They are FIFOs in its directory, which the container holds open for reading
 * too: without a keeper it blocks when they are full, and loses nothing.
 */
#pragma once

#include "base/err.h"
#include "base/loop.h"
#include "podworker/keeper/crilog.h"

struct output {
	int log_fd;
	struct output_stream {
		struct output *output;
		struct crilog_stream records;
		struct loop_io io;
	} streams[2];
};

/* Make the FIFO if need be, and open it for both directions. */
int output_open_fifo(int dirfd, const char *name, int flags);

/* `output` is zeroed. Stop it whatever the result. */
int output_start(struct output *output, int dirfd, const char *log_path, struct err *e);

/* Copy what is left, and close. */
void output_stop(struct output *output);
