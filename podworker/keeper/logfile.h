/*
 * logfile.h - a container's log, which keeps only whole records
 *
 * If it cannot be written, records are lost, and the user is told once a minute.
 */
#pragma once

#include <stdint.h>

#include "base/err.h"

struct logfile {
	int fd;
	char *path;
	int64_t inode, next_complaint_ms;
};

/* Close it whatever the result. One that failed to open loses all that is appended. */
int logfile_open(struct logfile *log, const char *path, struct err *e);
void logfile_close(struct logfile *log);

int64_t logfile_size(const struct logfile *log);

/* Append bytes that end a record. */
void logfile_append(struct logfile *log, const char *data, size_t len);

/* Cut off the last record if it is torn. */
void logfile_mend(const struct logfile *log);
