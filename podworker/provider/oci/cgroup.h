/*
 * cgroup.h - a pod's cgroups, on v1 and v2 alike
 *
 *	<cgroup root>/kubepods[/burstable|/besteffort]/pod<uid>/<instance id>
 *
 * The OCI runtime creates an instance's.
 */
#pragma once

#include "base/json.h"

/* An instance's cgroup, or with NULL the pod's, from the root of a hierarchy; to free. */
char *cgroup_path(json *pod, const char *id);

bool cgroup_is_v2(void);

/* Create the pod's cgroup, weighted by its CPU request. */
int cgroup_create(json *pod, struct err *e);

/* What can be set below the pod's cgroup. */
struct cgroup_powers {
	bool cpu_shares, cpu_quota, memory, swap;
};
struct cgroup_powers cgroup_powers(json *pod);

int64_t cgroup_shares(int64_t milli_cpu);

bool cgroup_saw_oom(json *pod, const char *id);

/* Kill all in one instance's cgroup, or with NULL in the pod's, and remove it from every hierarchy. */
int cgroup_remove(const char *id, struct err *e);
