/*
 * logset.h - the rotated files of one log, and what its keeper and its readers agree on
 *
 *	<attempt>.log                  is being written
 *	<attempt>.log.YYYYMMDD-hhmmss  was, until that time in UTC; it never changes again
 *
 * A name that would not be the latest of its log is moved on by whole seconds, so the order of the
 * names is that of the records.
 *
 * A reader has a shared flock() on the file that it reads. Files are removed oldest first, and not
 * while they are locked, unless the keeper finds that too much is kept. So as long as a reader's file
 * has a name, all that follow it are there.
 *
 * This needs libc alone.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Zero it and set the path. It is a list, and does not notice what others do to the files. */
struct logset {
	const char *path; /* of the current file; borrowed */
	struct logset_file {
		int64_t stamp;        /* the time in its name, in seconds; above 0 */
		int64_t bytes_before; /* for the keeper's use */
	} * files;                    /* the oldest first */
	size_t count;
	struct logset_file *storage;
	size_t capacity;
};

/* List the files anew. It may miss any that is rotated meanwhile. Returns 0 or -errno. */
int logset_load(struct logset *set);
void logset_free(struct logset *set);

/* Note a file that is newer than the rest. */
struct logset_file *logset_add(struct logset *set, int64_t stamp);

/* The stamp of the newest file, or 0. */
int64_t logset_newest(const struct logset *set);

/* How many files are older than this. */
size_t logset_rank(const struct logset *set, int64_t stamp);

/* A rotated file's path, to free. */
char *logset_path(const struct logset *set, int64_t stamp);

/* The stamp in a name without its directory, or 0 if it is not of one of these files. */
int64_t logset_stamp(const struct logset *set, const char *name);

/* Remove the oldest file. Returns 0, or -errno: -EWOULDBLOCK if a reader has it and is to be spared. */
int logset_remove_oldest(struct logset *set, bool spares_readers);

/* Remove what no reader needs, down to max_files with the current one. Returns as the above. */
int logset_prune(struct logset *set, int64_t max_files);
