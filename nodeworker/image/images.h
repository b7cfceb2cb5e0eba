/*
 * images.h - the node's image store, as the nodeworker serves it to workers
 */
#pragma once

#include "proto/ipc.h"

/*
 * Open the store under the state directory; only one of another format is a
 * failure. on_change is called when an image was added.
 */
int images_start(loop_fn *on_change, void *arg, struct err *e);

/* Handle an IMAGE_WANT; the answers go to that peer. */
void images_want(struct peer *peer, const struct msg *m);

/* Forget what a peer that went away wanted. */
void images_forget(struct peer *peer);

/* A new array for a Node's status.images: the 50 largest, as {names, sizeBytes}. */
json *images_list(void);
