/*
 * unpack.h - turning a layer's tar into a directory for overlayfs
 *
 * Whatever the tar says, nothing outside the directory is changed or linked to.
 * A path that climbs out with ".." fails the layer; symlinks resolve inside it.
 * Owners, modes, times, hard links, devices and extended attributes are kept,
 * except the attributes that overlay.h bars. Needs root. After a failure the
 * directory holds part of the layer, for the caller to remove.
 */
#pragma once

#include <archive.h>
#include <stdint.h>

#include "podvisor/err.h"

#define UNPACKED_MAX (INT64_C(128) << 30) /* bytes in a layer's tar, and in its files with their holes */
#define ENTRIES_MAX 4000000

/* Read an open tar to its last entry. A malformed one is -EBADMSG. */
int unpack_tar(struct archive *tar, int dirfd, struct err *e);
