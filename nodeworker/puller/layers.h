/*
 * layers.h - having all of a manifest's layers in the store
 *
 * A manifest does not get a stored layer by naming it. The store must have seen
 * that this blob holds that layer, and a symlink under blobs/ says so:
 *
 *	<blob>             it came without a pod's credentials, so anybody may have it
 *	<blob>.<registry>  it is for those whom that registry would serve it, which costs a HEAD
 *
 * Any other blob is read whole and verified, though its layer is stored once.
 * Pullers that want one blob from one registry take turns, so only the first downloads it.
 */
#pragma once

#include "nodeworker/puller/draft.h"
#include "nodeworker/puller/origin.h"
#include "nodeworker/puller/progress.h"

/* The layers are pinned. Those that were finished stay after a failure. */
int layers_provide(struct draft *draft, struct origin *origin, struct progress *progress, struct err *e);
