/*
 * intake.h - putting an image into the store, wherever it comes from
 *
 * Layers come first, then the image's record, then who may have it, then its
 * names, so whatever is named is whole. All of it stays pinned until the store
 * is closed. The caller discards the draft at the end.
 */
#pragma once

#include "nodeworker/image/reference.h"
#include "nodeworker/puller/layers.h"

struct intake {
	struct draft draft;
	struct origin *origin;
	progress_fn *on_progress; /* or NULL */
	void *arg;
	json *credential; /* what a restricted origin was shown */
};

/* Store the image of a manifest or index, which the caller has checked against this digest. */
int intake_image(struct intake *in, json *document, const char *digest, struct err *e);

/*
 * Whether the store has this image whole, from the reference's repository, and for this
 * credential. Any other has yet to show that it gets the layers, and not the manifest alone.
 */
bool intake_has(const struct intake *in, const struct reference *ref, const char *digest);

/*
 * Name a stored image, also as repository@digest, and sync. If the origin is
 * restricted, the credential is admitted to it; else it is open to all pods.
 */
int intake_name(struct intake *in, const struct reference *ref, const char *digest, bool imported,
		struct err *e);
