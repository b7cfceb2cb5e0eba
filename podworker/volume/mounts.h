/*
 * mounts.h - a pod's volumes on the host; the jobs' side
 *
 * granted.h has persistent ones. The others, but for hostPath, are in
 * <pod dir>/volumes/kubernetes.io~<kind>/<name>. Those
 * that may hold secrets are tmpfs; on a node that is not root, they are in the pod's
 * run directory instead. A volume that no container mounts is skipped.
 *
 * Each starts empty, so an fsGroup needs no walk, whatever fsGroupChangePolicy says:
 * the root gets the group and the set-group-id bit, and all below inherits them.
 */
#pragma once

#include "base/json.h"

/* How kubelet words it, which people search for. */
#define MOUNTS_FAILURE "MountVolume.SetUp failed for volume \"%s\""

/* These five do no I/O. */
int mounts_locate(json *volume, char **path, struct err *e);
bool mounts_is_used(json *pod, json *volume); /* ephemeral containers apart */
/* Is it the volume named `only`, or, if that is NULL, one that is used? */
bool mounts_is_chosen(json *pod, const char *only, json *volume);
bool mounts_has_payload(json *volume);
int64_t mounts_group(json *pod); /* its fsGroup, or -1 */

/* Write `payloads`, by volume name and as in payload.h; if `first`, make or check each chosen volume before.
 */
int mounts_set_up(json *pod, const char *only, json *payloads, bool first, struct err *e);

/*
 * Unmount our own mounts and remove the pod's directory. What others mounted there is left, and is an
 * error. CSI volumes are the nodeworker's, and are left without one.
 */
int mounts_release(struct err *e);
