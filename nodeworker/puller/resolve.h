/*
 * resolve.h - from a reference to this platform's manifest and configuration
 *
 * Every document is checked against the digest and size by which it was named.
 */
#pragma once

#include "nodeworker/puller/manifest.h"
#include "nodeworker/puller/registry.h"

/*
 * Whether the registry says that its reference still resolves to this digest:
 * 1, 0 if it does not say so, or -errno. Docker Hub does not count this as a pull.
 */
int resolve_is_unchanged(struct registry *registry, const char *digest, struct err *e);

/* Fetch the manifest or index that the registry's reference names, as a new object, and its digest. */
int resolve_reference(struct registry *registry, json **document, struct digest *digest, struct err *e);

/* Go from that document, through any indexes, to the image's manifest and a new object with its config. */
int resolve_image(struct registry *registry, json *document, struct manifest *manifest, json **config,
		  struct err *e);
