/*
 * shelter.h - takes a keeper out of the service's cgroup, so that it outlives a stop of the service
 *
 * All keepers share the leaf <cgroup root>/podvisor-keepers, which is never removed.
 */
#pragma once

#include "podvisor/err.h"

/* Move there in every mounted hierarchy but those in whose root we are. After a failure, the rest is tried.
 */
int shelter_enter(const char *cgroup_root, struct err *e);
