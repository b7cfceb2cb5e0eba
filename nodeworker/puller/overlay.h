/*
 * overlay.h - the marks by which a layer speaks about the layers below
 *
 * Functions take a directory's descriptor, which must not be O_PATH, and
 * return 0 or -errno.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

enum overlay_mark {
	MARK_OPAQUE,    /* hides what lower layers have in this directory */
	MARK_WHITEOUTS, /* or else overlayfs lists them, where no lower directory merges with this one */
	MARK_IMPLIED,   /* our own: its owner and mode are those of the lower layers; see stack.h */
};

int overlay_mark(int dirfd, enum overlay_mark mark);
int overlay_unmark(int dirfd, enum overlay_mark mark);
bool overlay_has_mark(int dirfd, enum overlay_mark mark);

int overlay_make_whiteout(int dirfd, const char *name);
bool overlay_is_whiteout(const struct stat *st);

/* Whether an image may set this extended attribute. None that overlayfs obeys is among them. */
bool overlay_allows_xattr(const char *name);
