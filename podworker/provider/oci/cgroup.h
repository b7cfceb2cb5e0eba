/*
 * cgroup.h - a pod's cgroups, on v1 and v2 alike
 *
 *	<cgroup root>/kubepods[/burstable|/besteffort]/pod<uid>/<instance id>
 *
 * The OCI runtime creates them; we remove them.
 */
#pragma once

#include "base/json.h"

/* An instance's cgroup, from the root of a hierarchy; to free. */
char *cgroup_path(json *pod, const char *id);

bool cgroup_is_v2(void);

/* Can limits of "cpu" or "memory" be set? */
bool cgroup_has_controller(const char *name);
bool cgroup_accounts_swap(void);

bool cgroup_saw_oom(json *pod, const char *id);

/* Kill all in one instance's cgroup, or with NULL in the pod's, and remove it from every hierarchy. */
int cgroup_remove(const char *id, struct err *e);
