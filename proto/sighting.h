/*
 * sighting.h - what the supervisor knows of one pod, for those who look into it
 *
 *	Sighting {pod, detail}
 *
 * `pod` is the manifest with the worker's last status laid over it, and `detail` the Detail of
 * control.h, null until a worker has reported. Neither needs the worker or the API server to be there.
 * Errors are worded as kubelet's. -ENOENT means no such container, and -EINVAL not in a fit state.
 */
#pragma once

#include "base/json.h"

/* One container, of any kind. All is borrowed from the sighting. */
struct sighted {
	const char *uid, *pod_name, *name;
	json *spec;
	json *status; /* NULL if it has none yet */
};

int sighting_find(json *sighting, const char *container, struct sighted *out, struct err *e);

/* The instance id in a containerID, if it is fit to be part of a path; else NULL. */
const char *sighting_instance_id(const char *container_id);

/* The id of the instance that runs now, or NULL with the cause in e. One in its postStart hook runs. */
const char *sighting_running_id(json *sighting, const struct sighted *c, struct err *e);

/* An instance's directory (keeper.h), to free. */
char *sighting_instance_dir(const char *run_dir, const struct sighted *c, const char *id);
