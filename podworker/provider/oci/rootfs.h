/*
 * rootfs.h - an instance's root file system: an overlay on its image's layers
 *
 * It is mounted at "rootfs" in the instance's directory. What the container
 * writes goes to <pod's state dir>/containers/<id>, and never outlives it.
 */
#pragma once

#include "base/json.h"

#define ROOTFS_NAME "rootfs"

/* Returns a descriptor of the root, or -errno. Changes the working directory. */
int rootfs_mount(const char *id, json *image, struct err *e);

/* Where the copies of its image's volumes belong, so that they go with it; to free. */
char *rootfs_volumes_dir(const char *id);

/* Unmount and remove one; with NULL, remove what all have written. */
int rootfs_remove(const char *id, struct err *e);
