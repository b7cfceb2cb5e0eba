/*
 * logfile.h - a container's log, which keeps only whole records
 *
 * If it cannot be written, records are lost, and the user is told once a minute.
 *
 * It is rotated as proto/log/logset.h says: rename, remove the oldest, create. A
 * kill between any two leaves what the next keeper goes on from by opening it.
 */
#pragma once

#include <stdint.h>
#include <sys/queue.h>

#include "base/loop.h"
#include "podvisor/err.h"
#include "proto/log/logset.h"

/* How much more than the limits allow is kept for readers, per log. A file counts as the second at least. */
#define LOGFILE_SURPLUS_MAX ((int64_t)256 << 20)
#define LOGFILE_LEAST_WEIGHT ((int64_t)16 << 10)

struct logfile {
	int fd;
	char *path;
	int64_t inode, next_complaint_ms;
	struct logset rotated;
	int64_t rotated_bytes;   /* ever */
	struct loop_timer sweep; /* runs only while there is a surplus */
	LIST_ENTRY(logfile) link;
};

/* For all logs, from the text of KEEPER_LIMITS. Until then there are none. */
void logfile_set_limits(const char *text);

/* Close it whatever the result. One that failed to open loses all that is appended. */
int logfile_open(struct logfile *log, const char *path, struct err *e);
void logfile_close(struct logfile *log);

int64_t logfile_size(const struct logfile *log);

/*
 * Between records: rotate it if it is full, and make it anew if somebody has renamed or removed it.
 * Returns how much more it should get; 0 for any amount.
 */
size_t logfile_make_room(struct logfile *log);

/* Append bytes that end a record. */
void logfile_append(struct logfile *log, const char *data, size_t len);

/* Cut off the last record if it is torn. */
void logfile_mend(const struct logfile *log);
