/*
 * stack.h - an image's layers as overlayfs needs them
 *
 * Stacked as they are, layers would not always show what unpacking one over the
 * other does. So:
 *
 * - A layer that comes twice is kept at its top place; overlayfs refuses repeats.
 * - Layers below one whose root is opaque are left out; overlayfs ignores that mark on a root.
 * - A directory that a tar only implies would hide the owner and mode that a lower layer gave
 *   it, and turn /tmp into 0755. Layers are shared between images, so they cannot be mended in
 *   place: an image that needs it gets a top layer of its own, with those directories alone.
 * - An image without layers gets an empty one.
 */
#pragma once

#include "nodeworker/puller/draft.h"
#include "nodeworker/puller/manifest.h"

/*
 * Set *out to a new array of names under layers/, the bottom one first. The
 * manifest's layers must be in the store. One that is added is called own_name.
 */
int stack_build(struct draft *draft, const struct manifest *manifest, const char *own_name, json **out,
		struct err *e);
