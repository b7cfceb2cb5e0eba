/*
 * launch.h - takes a waiting container as far as an order for the keeper
 *
 * The last instance is removed, the image and the environment are gathered, the
 * intent is saved, and only then does a job prepare the new instance.
 */
#pragma once

#include "podworker/pod.h"

/* From a step, for a container in any state. */
void launch_step(struct pod *pod, struct container *c);

/* For one that is launching: has our part ended, so that the instance's files tell the rest? */
bool launch_is_handed_over(struct pod *pod, struct container *c);
