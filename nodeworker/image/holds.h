/*
 * holds.h - which pods need which images
 *
 * All of it is read from the pods' own directories, so it outlasts any process
 * and ends with the pod. A pod holds:
 *
 * - what its saved manifest names, which is all that is left after a reboot;
 * - what it was handed, by a symlink image-<hex> in its run directory;
 * - what its containers' instances were made from, whichever release made them.
 *
 * Whoever removes an image seizes its record (store.h), then reads the holds.
 * holds_take() goes the other way round, so one of the two sees the other.
 */
#pragma once

#include "nodeworker/image/store.h"

/* Before a pod is handed an image. False if that is gone or going, and so counts as absent. */
bool holds_take(const struct store *store, const char *pod_uid, const char *digest);

/*
 * Set *out to a new {names, digests}. Each maps what is held, a full name or a digest, to
 * {UID: "NAMESPACE/NAME"}. Fails rather than leave out a pod whose files cannot be read now.
 */
int holds_read(json **out, struct err *e);
