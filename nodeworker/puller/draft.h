/*
 * draft.h - adding to the image store, so that a crash leaves nothing half-made
 *
 * A puller builds everything in a directory of its own under drafts/, which it
 * keeps locked, and renames each finished thing into place. A draft that is not
 * locked is therefore a dead puller's. Any number of pullers may work at once.
 */
#pragma once

#include "nodeworker/image/store.h"

/* Set store, and dirfd to -1. The directory is made when it is first needed. */
struct draft {
	const struct store *store;
	int dirfd;
	char name[17];
};

/* Make the directory now. */
int draft_claim(struct draft *draft, struct err *e);

/* In a fork of a claimed draft's owner: go on in a subdirectory, and leave the lock and removal to the owner.
 */
int draft_branch(struct draft *draft, size_t number, struct err *e);

/* Remove the draft with all that is unfinished. */
void draft_discard(struct draft *draft);

/* Remove the drafts of dead pullers. */
int draft_sweep(const struct store *store, struct err *e);

/* An empty directory for one layer at a time. Returns a new descriptor or -errno. */
int draft_begin_layer(struct draft *draft, struct err *e);

/* Sync that directory and give it this name under layers/, unless another puller has been faster. */
int draft_commit_layer(struct draft *draft, const char *name, struct err *e);

/* Create or replace a file in one of the store's directories. Its content is synced first. */
int draft_commit_json(struct draft *draft, int dirfd, const char *name, json *value, struct err *e);

/* Create or replace a symlink in one of the store's directories. */
int draft_commit_link(struct draft *draft, int dirfd, const char *name, const char *target, struct err *e);

/* Have what was committed, if anything, survive a power loss. */
int draft_sync_names(const struct draft *draft, struct err *e);

/*
 * Wait until no other puller holds this key, and hold it until the descriptor
 * returned is closed. That only saves work, so a failure (-1) can be ignored.
 */
int draft_take_turn(const struct store *store, const char *key);
