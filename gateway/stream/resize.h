/*
 * resize.h - the stream of terminal sizes: {"Width":80,"Height":24}, again and again
 *
 * A zeroed struct is at the start. Whatever is not such an object is skipped, up to its "}".
 */
#pragma once

#include "gateway/stream/codec.h"

struct resizes {
	unsigned width, height; /* the last that was read */
	char text[256];
	size_t len; /* beyond the text if that was too short */
};

/* True if a size has come. */
bool resize_read(struct resizes *r, const char *data, size_t len);
