/*
 * hooks.h - a container's postStart and preStop
 */
#pragma once

#include "podworker/pod.h"

/* A zeroed struct is idle. */
struct hooks {
	struct job post_start, pre_stop;
};

/* From a step, while the container runs. */
void hooks_step(struct hooks *hooks, struct pod *pod, struct container *c);

/* Kill their errands: the instance has ended. */
void hooks_end(struct hooks *hooks);
