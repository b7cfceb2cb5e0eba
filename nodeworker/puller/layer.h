/*
 * layer.h - from a blob's bytes to a verified layer, in one pass
 *
 *	source -> size and digest -> gzip, zstd or nothing -> diff_id -> unpack.h
 *
 * The compression is told from the bytes, since media types are often wrong.
 * Memory does not grow with the layer. The digests are known only at the end,
 * so the directory must not be used unless the call succeeds.
 */
#pragma once

#include "nodeworker/puller/manifest.h"

/* Point *data at the next bytes, which last until the next call. Returns their number, 0 or -errno. */
typedef ssize_t layer_source(void *arg, const void **data, struct err *e);

/* Unpack into an empty directory; with dirfd -1, only verify. */
int layer_receive(const struct manifest_layer *layer, layer_source *source, void *arg, int dirfd,
		  struct err *e);
