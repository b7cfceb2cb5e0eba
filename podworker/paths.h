/*
 * paths.h - where a pod's files are, beyond the runtime's two directories
 *
 * Each path is for the caller to free. Names must have passed text_is_name().
 */
#pragma once

/* For volumes and the files bound into containers: <root dir>/pods/<uid>, unless the provider has its own. */
char *path_pod_dir(void);
char *path_termination_message(const char *id);

/* In the run directory. */
char *path_instance_dir(const char *id);
char *path_sandbox_marker(void); /* exists while the sandbox is whole */

/* The instance's directory, opened; or -errno. */
int path_open_instance(const char *id);
