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
 */
#pragma once

#include "base/loop.h"
#include "podworker/keeper/logfile.h"
#include "podworker/keeper/spool.h"

struct output {
	struct logfile log;
	struct spool spool;
	struct output_stream {
		struct output *output;
		int number;
		struct loop_io io;
	} streams[SPOOL_STREAMS];
};

/* `output` is zeroed, and dirfd is borrowed. Stop it whatever the result. */
int output_start(struct output *output, int dirfd, const char *log_path, struct err *e);

/* Copy what is left, and close. */
void output_stop(struct output *output);
