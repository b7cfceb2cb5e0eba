/*
 * store.h - the image store's layout, and reading it
 *
 *	<state dir>/images/
 *	  format            STORE_FORMAT and a newline
 *	  layers/<hex>/     a layer in overlayfs form, by the digest of its plain tar
 *	  blobs/<hex>       a symlink to the layer that this blob was seen to hold
 *	  records/<hex>     {size, layers, config}, by the digest of the manifest or index
 *	  references/<hex>  {name, digest}: what a full name last resolved to, by the name's SHA-256
 *	  drafts/<random>/  one puller's unfinished work
 *	  lock              byte locks, by which pullers take turns at a blob
 *
 * Only pullers add to it, and only by renaming something finished into place
 * (puller/draft.h). Each is on the disk before it gets its name, and a pull
 * ends when the names are too: after a power loss no registry may be in reach.
 * A record that is torn or lacks a layer reads as absent.
 */
#pragma once

#include "base/json.h"

#define STORE_FORMAT "1"

struct store {
	int layers, blobs, records, references, drafts; /* directories */
	char *path;
};

/* Open the store, making it if need be. One of another format is -EPROTO, and is left untouched. */
int store_open(struct store *store, const char *state_dir, struct err *e);
void store_close(struct store *store);

/* A new copy of the record of a whole image, or NULL. Any digest is safe, NULL too. */
json *store_load_record(const struct store *store, const char *digest);

bool store_has_drafts(const struct store *store);
