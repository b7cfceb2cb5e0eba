/*
 * layout.h - where a pod's cgroups and files are, for all roles. Each path is for the caller to free.
 */
#pragma once

#include "base/json.h"

/*
 * Cgroups, from the root of a hierarchy, in kubelet's two layouts:
 *
 *	<root>/kubepods[/<class>]/pod<uid>/<instance>
 *	<root>/kubepods.slice[/kubepods-<class>.slice]/kubepods[-<class>]-pod<uid>.slice/podvisor-<instance>.scope
 */
enum cgroup_driver { CGROUP_FS, CGROUP_SYSTEMD, CGROUP_DRIVER_COUNT };
enum qos { QOS_BEST_EFFORT, QOS_BURSTABLE, QOS_GUARANTEED, QOS_COUNT };

#define LAYOUT_SCOPE_PREFIX "podvisor"

/* For a new sandbox: the configured one, but systemd only while that can be reached. */
enum cgroup_driver layout_driver(void);

/* A pod keeps the one that its sandbox was made with. This file, in its run directory, means systemd. */
#define LAYOUT_SYSTEMD_MARK "systemd-cgroups"
enum cgroup_driver layout_driver_of(const char *uid);

enum qos layout_qos_of(json *pod);

/* That of all pods; of a class, which for Guaranteed is the same; of a pod; and of an instance in that. */
char *layout_pods_cgroup(enum cgroup_driver driver);
char *layout_class_cgroup(enum cgroup_driver driver, enum qos qos);
char *layout_pod_cgroup(enum cgroup_driver driver, enum qos qos, const char *uid);
char *layout_instance_cgroup(const char *pod_cgroup, const char *id);

/* A pod's own in the run directory and the state directory, as its worker has them. */
char *layout_run_dir(const char *uid);
char *layout_state_file(const char *uid, const char *name);

char *layout_image_store(const char *state_dir);

/* What an instance has written to its root; with a NULL id, the directory of all of the pod's. */
char *layout_scratch_dir(const char *uid, const char *id);

/* A pod's volumes, unless its provider keeps them elsewhere. CSI drivers know no other place. */
char *layout_pod_dir(const char *uid);
#define LAYOUT_EMPTY_DIRS "kubernetes.io~empty-dir"
#define LAYOUT_CSI_VOLUMES "kubernetes.io~csi"

/* Where CSI volumes are staged. */
char *layout_stages_dir(void);

/* A pod's recent transitions (supervisor/journal.h). */
char *layout_journal(const char *uid);
