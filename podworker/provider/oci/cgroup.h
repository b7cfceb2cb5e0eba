/*
 * cgroup.h - a pod's cgroups, on v1 and v2 and with either driver alike
 *
 * proto/layout.h names them. An instance's is made by the OCI runtime, or by the process provider.
 */
#pragma once

#include "base/cgroupfs.h"
#include "proto/layout.h"

/* Take the node's driver, for as long as a sandbox lasts. A pod that does not has cgroupfs. */
int cgroup_choose_driver(struct err *e);
int cgroup_forget_driver(struct err *e);
enum cgroup_driver cgroup_driver(void);

/* An instance's cgroup, or with NULL the pod's, from the root of a hierarchy; to free. */
char *cgroup_path(json *pod, const char *id);

/* An instance's as the OCI runtime takes it. */
char *cgroup_runtime_path(json *pod, const char *id);

/* Create the pod's cgroup, with as many as the node has of these controllers. The list ends with NULL. */
int cgroup_create(json *pod, const char *const *controllers, struct err *e);

/* A file that controls a cgroup, by its name on v1 and on v2; and what systemd calls it on each. */
struct knob {
	const char *controller, *v1, *v2;
	const char *v1_property, *v2_property;
};

/* Of any group; to free. */
char *cgroup_file(const char *group, struct knob knob);

/* The directory of the pod's cgroup in the hierarchy of that controller, and a file in it; to free. */
char *cgroup_dir(json *pod, const char *controller);
char *cgroup_dir_of(const char *group, const char *controller);
char *cgroup_knob_path(json *pod, struct knob knob);

bool cgroup_has_knob(json *pod, struct knob knob);

/* The first is for an instance that is about to start. */
void cgroup_await_oom(json *pod, const char *id);
bool cgroup_saw_oom(json *pod, const char *id);

/* Send SIGKILL to all in an instance's cgroup. On v1, a process that is forking may escape. */
void cgroup_kill(json *pod, const char *id);

/* Kill all in one instance's cgroup, or with NULL in the pod's, and remove it from every hierarchy. */
int cgroup_remove(const char *id, struct err *e);
