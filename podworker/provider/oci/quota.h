/*
 * quota.h - what a pod as a whole may use, and how the QoS classes share the CPU
 *
 * No process knows all pods, so the Burstable class is weighted by the cgroups that are in it.
 */
#pragma once

#include "podworker/provider/oci/cgroup.h"

#define QUOTA_PERIOD_US 100000

extern const struct knob knob_cpu_weight, knob_cpu_limit, knob_memory_limit, knob_swap_limit;

/* CPU in the terms of cgroup v1 and OCI. */
int64_t quota_shares(int64_t milli_cpu);
int64_t quota_microseconds(int64_t milli_cpu);

/* Shares as knob_cpu_weight takes them on this node. */
int64_t quota_weight(int64_t shares);

/* Whether the pod's cgroup can limit the pages of a pool from kube/hugepages.h. */
bool quota_has_hugepages(json *pod, json *pool);

/* Create the pod's cgroup, and set what its controllers allow. */
int quota_apply(json *pod, json *warnings, struct err *e);

/* Raise the pod's limits if its spec has grown, so that a new instance fits them. */
void quota_follow_resize(json *pod);

/* Set its weight and limits to those of its spec, also where that has shrunk. */
int quota_settle(json *pod, struct err *e);

/* The pod's cgroup is gone. */
void quota_release(json *pod);
