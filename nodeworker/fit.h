/*
 * fit.h - whether a pod fits a Node beside other pods, in kubelet's order and words; no I/O
 */
#pragma once

#include "base/json.h"

/* What a pod takes while it lives, as a new {requests, ports, qos, priority, graceSeconds, isStatic,
 * isCritical}. */
json *fit_demand(json *pod);
int64_t fit_request(json *demand, const char *resource);

/*
 * NULL if it fits, else a new {reason, message}. `others` is an array of demands. Of the
 * Node it reads the name, the labels, the taints and status.allocatable. An extended
 * resource that the Node does not list is taken to be the cluster's, and is not checked.
 */
json *fit_check(json *pod, json *node, json *others);

/* What it lacks, as a new object of amounts by resource. NULL if room is not all that keeps it out. */
json *fit_shortfall(json *pod, json *node, json *others);

/* As fit_check(), for a pod that has the demand `held`: only what grows must fit. */
json *fit_check_resize(json *pod, json *held, json *node, json *others);

json *fit_refusal(const char *reason, const char *message);
