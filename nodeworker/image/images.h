/*
 * images.h - the node's image store, as the nodeworker serves it to workers
 */
#pragma once

#include "nodeworker/image/store.h"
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

/* The store, opened if it was not yet; NULL if that fails. */
const struct store *images_store(struct err *e);

/* Read the store's names anew, after something other than a pull changed them. Calls on_change. */
void images_reload(void);

/*
 * Gets {pulling: true, done, total, layers: [{digest, done, total}]} while layers come,
 * and then, once, the final IMAGE of proto/image.h, after which the order is gone.
 */
typedef void images_fn(void *arg, json *news);

struct image_order;

/*
 * Pull for the operator, as under Always. The image is then open to all pods.
 * docker_config is a parsed config.json, or NULL. on_news is called from the loop.
 */
struct image_order *images_pull(const char *image, json *docker_config, images_fn *on_news, void *arg);

/* Not from within on_news. */
void images_cancel(struct image_order *order);
