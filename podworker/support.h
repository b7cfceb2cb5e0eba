/*
 * support.h - which fields of a pod podvisor does not honour
 *
 * Works from lists of what is honoured, so a field that a later Kubernetes adds
 * is named too. One that concerns security or data refuses the pod.
 */
#pragma once

#include "base/json.h"

/* Field paths, separated by commas; empty if there are none. */
struct support {
	struct buf ignored, refused;
};

/* This leaves out its ephemeral containers, each of which can hold back only itself. */
struct support support_check(json *pod);
struct support support_check_ephemeral(json *container);
void support_free(struct support *support);
