/*
 * fit.h - whether a pod fits a Node beside other pods, in kubelet's order and words; no I/O
 */
#pragma once

#include "base/json.h"

/* What a pod takes while it lives, as a new {requests, ports, isStatic}. */
json *fit_demand(json *pod);

/*
 * NULL if it fits, else a new {reason, message}. `others` is an array of demands. Of the
 * Node it reads the name, the labels, the taints and status.allocatable. An extended
 * resource that the Node does not list is taken to be the cluster's, and is not checked.
 *
 * Only static pods take resources from a static pod: kubelet would evict the others for it.
 */
json *fit_check(json *pod, json *node, json *others);

/* Whether a resource is named in a domain other than Kubernetes' own. */
bool fit_is_extended(const char *resource);
