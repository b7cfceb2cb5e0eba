/*
 * layout.h - places that one role fills and another measures. Each path is for the caller to free.
 */
#pragma once

/* The cgroup that holds all pods, from the root of a hierarchy. */
char *layout_pods_cgroup(void);

char *layout_image_store(const char *state_dir);

/* What an instance has written to its root; with a NULL id, the directory of all of the pod's. */
char *layout_scratch_dir(const char *uid, const char *id);
