/*
 * granted.h - a granted volume (claims.h) on the host; the jobs' side
 *
 * A local volume is mounted at <pod dir>/volumes/kubernetes.io~local-volume/<name>: a directory by a bind,
 * and a block device by the file system that it has. Nothing is ever formatted.
 */
#pragma once

#include "base/json.h"

#define GRANTED_LOCAL_DIR "kubernetes.io~local-volume"

/* What containers mount, to free. Does no I/O. */
char *granted_path(json *grant);

/* Mount or check it, and give it to the pod's fsGroup. */
int granted_set_up(json *pod, json *grant, struct err *e);
