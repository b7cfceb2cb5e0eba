/*
 * resolve.h - from a manifest or index to this platform's manifest and configuration
 *
 * Every document is checked against the digest and size by which it was named.
 */
#pragma once

#include "nodeworker/puller/origin.h"

/* Go from the document, through any indexes, to the image's manifest and a new object with its config. */
int resolve_image(const struct origin *origin, json *document, struct manifest *manifest, json **config,
		  struct err *e);
