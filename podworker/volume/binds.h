/*
 * binds.h - what one instance of a container has mounted of its pod's and its image's volumes
 *
 * These run in the job that prepares it. Each subPath is bound, anew for each instance, at
 *
 *	<pod dir>/volume-subpaths/<volume>/<container>/<index in volumeMounts>
 *
 * and stays there until binds_release(). Its mount has the part's own path, without links, as "origin". On a
 * node that is not root, which can bind nothing, that is its source too, and must be opened through no link.
 */
#pragma once

#include "base/json.h"
#include "podvisor/provider.h"

/* An error that starts so is a fault in the container's configuration. The words are kubelet's. */
#define BINDS_SUBPATH_FAILURE "failed to prepare subPath"

/* Add the container's volumeMounts to the launch's mounts. */
int binds_add(const struct provider_launch *launch, struct err *e);

/*
 * For the provider, once the other mounts are there. Adds a writable copy, in the new directory
 * `dir`, of each VOLUME of the image at `root` that no mount replaces. Then makes the mount points
 * that lie in the pod's read-only volumes, where the runtime could not.
 */
int binds_complete(const struct provider_launch *launch, int root, const char *dir, struct err *e);

/* The nearest of a launch's mounts that a path lies below, or NULL. */
json *binds_mount_around(json *mounts, const char *target);

/* Unmount every subPath of the pod. Needs no spec. */
void binds_release(void);

/* Whether the container has a subPath in a volume that updates replace. Does no I/O. */
bool binds_pin_a_payload(json *pod, json *container);

/* Whether a volumeMount asks for recursiveReadOnly, and this kernel can give it. */
bool binds_is_recursive(json *wanted);
