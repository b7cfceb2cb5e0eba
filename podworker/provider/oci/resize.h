/*
 * resize.h - new requests and limits for a pod that runs
 *
 * The pod's cgroup grows first and shrinks last. No memory limit is set below what is in use.
 */
#pragma once

#include "podvisor/provider.h"

/* Put `resources`, as in an OCI configuration, in force. The launch has only pod, container, id and dir. */
typedef int resize_fn(const struct provider_launch *launch, json *resources, struct err *e);

/* The first two are as for a provider's resize(). */
int resize_pod(json *pod, json *instances, resize_fn *update, struct err *e);
