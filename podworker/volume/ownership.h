/*
 * ownership.h - giving a volume that has content to an fsGroup
 *
 * Others may change the volume meanwhile. No symlink is followed, and no mount is crossed.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "podvisor/err.h"

#define OWNERSHIP_DEPTH_MAX 512

/* With trusts_root, nothing is done if the root is right. That is changed last, so it is right only if all
 * is. */
int ownership_apply(const char *path, gid_t group, bool trusts_root, struct err *e);
