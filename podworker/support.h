/*
 * support.h - which fields of a pod podvisor, with its provider, does not honour
 *
 * Works from lists of what is honoured, so a field that a later Kubernetes adds
 * is named too. One that concerns security or data refuses the pod.
 */
#pragma once

#include "base/json.h"
#include "podvisor/provider.h"

/* Field paths, separated by commas; empty if there are none. */
struct support {
	struct buf ignored, refused;
	const struct provider *provider;
};

/* This leaves out its ephemeral containers, each of which can hold back only itself. */
struct support support_check(const struct provider *provider, json *pod);
struct support support_check_ephemeral(const struct provider *provider, json *pod, json *container);
void support_free(struct support *support);
