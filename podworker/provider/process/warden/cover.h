/*
 * cover.h - directories in memory, laid over the host's within our own mount namespace
 *
 * A mount point that the host lacks needs a directory that we may write to without the host seeing it.
 * So its nearest parent gets a cover with the same entries. Directories are bound. The rest
 * are links into COVER_ORIGINAL, the covered directory, since a bind would not follow a file that the
 * host replaces.
 */
#pragma once

#include <stdbool.h>

#include "podvisor/err.h"

#define COVER_ORIGINAL ".podvisor-host"

/* Make a directory seem empty, or a file absent, whose neighbours then stay as they are now. Absence is
 * success. */
int cover_hide(const char *path, struct err *e);

/* Whether it is a directory that was made to seem empty. */
bool cover_is_blank(int fd);

/* For an open directory: a new descriptor for it if it lies in a cover, else for a new cover over it. */
int cover_over(int dir, struct err *e);

/* Make the covers read-only, since what was written there would be lost. Those like /tmp stay as they are. */
int cover_seal_all(struct err *e);

/* A detached copy of the mounts at a path, or with "" at dirfd; or -errno. */
int cover_copy_tree(int dirfd, const char *path);

/* Attach such a tree likewise, without following a final symlink. Returns 0 or -errno. */
int cover_attach(int tree, int dirfd, const char *path);
