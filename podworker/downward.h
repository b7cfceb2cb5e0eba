/*
 * downward.h - facts about a pod, for its own environment and volumes
 */
#pragma once

#include "base/json.h"

struct downward {
	json *pod;
	json *pod_ips, *host_ips; /* arrays */
	json *allocatable;        /* the node's, which stands in for a limit that is not set */
};

/*
 * Append the value of `source`, which has a fieldRef or a resourceFieldRef.
 * `container` is the spec that a resourceFieldRef without a name means.
 */
int downward_value(const struct downward *facts, json *container, json *source, struct buf *out,
		   struct err *e);
