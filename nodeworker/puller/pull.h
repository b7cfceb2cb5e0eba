/*
 * pull.h - bringing one image from its registry into the store
 *
 * The registry is always asked, and only what the store lacks is downloaded.
 * Layers come first, then the image's record, then its names, so whatever is
 * named is whole. The layers that a failed pull finished stay for the next.
 */
#pragma once

#include "nodeworker/image/reference.h"
#include "nodeworker/image/store.h"

struct pull_request {
	struct reference ref;
	const char *known_digest; /* what it last resolved to, or NULL */
	int64_t stall_ms;         /* see download.h */
};

/* On success, *digest names the image's record. */
int pull_image(const struct store *store, const struct pull_request *request, struct digest *digest,
	       struct err *e);
