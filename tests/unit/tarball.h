/*
 * tarball.h - image layers made in memory, and unpacked as the puller does
 *
 * Unpacking needs root. Whatever goes wrong in the making fails the test.
 */
#pragma once

#include <sys/stat.h>

#include "nodeworker/puller/layer.h"

#define HARD_LINK S_IFMT /* as a type */

/* Whatever is left out is zero, except that the type is then S_IFREG. */
struct tar_item {
	const char *path;
	mode_t type, mode;
	const char *text; /* a file's content, or a link's target */
	int64_t uid, gid, mtime;
	int64_t hole; /* bytes before the text that a sparse file leaves out */
	dev_t device;
	const char *xattr, *xattr_value;
	size_t xattr_size; /* 0: the value is a string */
};

enum tar_packing { TAR_PLAIN, TAR_GZIP, TAR_ZSTD };

/* Append a pax archive of the items, which end with one that has no path. */
void tarball_write(struct buf *out, const struct tar_item *items);
#define TAR_ITEMS(...) ((const struct tar_item[]){ __VA_ARGS__, { 0 } })

/* Append bytes as one gzip member or zstd frame, or as they are. */
void tarball_pack(struct buf *out, const void *data, size_t len, enum tar_packing packing);

/* What an honest image would state about a blob that holds this tar. */
struct manifest_layer tarball_describe(const struct buf *blob, const struct buf *tar);

/* layer_receive() into a new directory, or none if path is NULL, with the blob cut in random pieces. */
int tarball_receive(const struct manifest_layer *layer, const struct buf *blob, const char *path,
		    struct err *e);

/* All of the above, for a plain tar. */
int tarball_unpack(const struct tar_item *items, const char *path, struct err *e);
