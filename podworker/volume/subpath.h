/*
 * subpath.h - a part of a volume, found so that nothing in the volume can lead outside
 *
 * Containers may change the volume at any moment. So a path is resolved to one
 * without links, which is then walked from the volume's root without following
 * any. What is mounted is the descriptor that this yields, never a name.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "podvisor/err.h"

/*
 * An O_PATH descriptor for `path` below the directory `volume`, or -errno. Links are
 * read as on the host, and must end inside the volume. Missing directories are made
 * with the mode of the volume's root, and a missing last component as `missing` says:
 * S_IFDIR or S_IFREG. An error does not quote the path, which may hold a secret.
 */
int subpath_open(const char *volume, const char *path, mode_t missing, struct err *e);

/* Mount it at `target`, in place of what is there. Only if `shared` do mounts below it reach the volume. */
int subpath_bind(int fd, const char *target, bool shared, struct err *e);
