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
 *	  lock              byte locks, by which pullers take turns at a blob and pin what they need
 *
 * Only pullers add to it, and only by renaming something finished into place
 * (puller/draft.h). Each is on the disk before it gets its name, and a pull
 * ends when the names are too: after a power loss no registry may be in reach.
 * A record that is torn or lacks a layer reads as absent. A record's modification
 * time is when its image was last known to be in use.
 */
#pragma once

#include "base/json.h"
#include "nodeworker/image/digest.h"

#define STORE_FORMAT "1"

struct store {
	int layers, blobs, records, references, drafts; /* directories */
	int lock;
	char *path;
};

/* Open the store, making it if need be. One of another format is -EPROTO, and is left untouched. */
int store_open(struct store *store, const char *state_dir, struct err *e);
void store_close(struct store *store);

/* Whether it is open, and still what its path leads to: nobody has removed it, or mounted over it. */
bool store_is_current(const struct store *store);

/* A full name's file under references/, for the caller to free; a new copy of its content, or NULL. */
char *store_reference_file(const char *name);
json *store_load_reference(const struct store *store, const char *name);

/* Whether the store knows this full name, and what it last resolved to. */
bool store_resolve(const struct store *store, const char *name, struct digest *out);

/* A new copy of the record of a whole image, or NULL. Any digest is safe, NULL too. */
json *store_load_record(const struct store *store, const char *digest);

/* Whether a record, which may be NULL, has all its layers. */
bool store_is_whole(const struct store *store, json *record);

/*
 * Once the store's disk is as full as high_percent, the bytes that it is fuller than low_percent; else 0.
 * With was_full, it counts as having no room at all.
 */
int64_t store_excess(const struct store *store, int64_t high_percent, int64_t low_percent, bool was_full);

bool store_has_drafts(const struct store *store);

/* Note that an image is in use now. The digest must be valid. False if it has no record. */
bool store_touch(const struct store *store, const char *digest);

/*
 * These take the name of a file under layers/, records/ or references/, which
 * need not exist, and their effect ends with store_close() at the latest.
 *
 * Pin a thing before looking whether it is there, or writing it; that waits
 * while it is seized. Seize a thing before judging whether it may go; that
 * is -EBUSY, without waiting, while another opener of the store has it, or -EROFS.
 */
void store_pin(const struct store *store, const char *name);
int store_seize(const struct store *store, const char *name);
bool store_is_seized(const struct store *store, const char *name);

/* Give up all that was pinned or seized. */
void store_release(const struct store *store);
