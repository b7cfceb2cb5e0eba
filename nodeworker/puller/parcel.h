/*
 * parcel.h - the files of a tar, to be read in any order
 *
 * The tar may be compressed with gzip or zstd, and may come through a pipe. It is
 * read once. Its files stay where they are if that can be sought in, and otherwise
 * go to one nameless file, so no path in it ever meets the file system.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

#include "base/map.h"
#include "podvisor/err.h"

#define PARCEL_BYTES_MAX (INT64_C(256) << 30) /* as it comes, and decompressed */
#define PARCEL_ENTRIES_MAX 100000
#define PARCEL_PATH_MAX 512

/* A zeroed struct is empty. */
struct parcel {
	struct map entries;
	bool has_spool;
	int spool;
};

/* What is left to read of one file. */
struct parcel_file {
	int fd;
	int64_t offset, size;
};

/* Bytes read of the input; total is 0 if unknown. */
typedef void parcel_progress(void *arg, int64_t done, int64_t total);

/* Read `input` to its end. It must stay open. The nameless file is made in spool_dirfd. */
int parcel_read(struct parcel *parcel, int input, int spool_dirfd, parcel_progress *on_progress, void *arg,
		struct err *e);
void parcel_free(struct parcel *parcel);

/* Follows symlinks and hard links within the tar. -ENOENT if there is no such file. */
int parcel_open(const struct parcel *parcel, const char *path, struct parcel_file *out, struct err *e);

/* Have a file go by this path too. */
void parcel_add(struct parcel *parcel, const char *path, const struct parcel_file *file);

/* A layer_source (layer.h) for a struct parcel_file. The bytes last until the next call for any file. */
ssize_t parcel_next(void *file, const void **data, struct err *e);
