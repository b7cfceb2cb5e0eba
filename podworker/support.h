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

struct support support_check(json *pod);
void support_free(struct support *support);
