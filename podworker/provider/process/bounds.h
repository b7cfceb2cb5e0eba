/*
 * bounds.h - the cgroups of host commands, on a node that may make any
 *
 * They are where the OCI provider has its own, and get the same limits.
 */
#pragma once

#include "podvisor/provider.h"

/* Whether we may make cgroups in the node's cgroup root, and move processes there. */
bool bounds_are_ours(void);

/* Make the instance's cgroups. Put "cgroups" and "oomScore" into the charge, and add to the launch's facts.
 */
int bounds_create(const struct provider_launch *launch, json *charge, struct err *e);

/* As a provider's resize(). */
int bounds_resize(json *pod, json *instances, struct err *e);
