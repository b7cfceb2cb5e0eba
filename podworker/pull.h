/*
 * pull.h - gets a container its image, with kubelet's reasons, Events and back-off
 */
#pragma once

#include "podworker/pod.h"

/* From a step: the IMAGE for the container's next start, borrowed, or NULL while there is none. */
json *pull_step(struct pod *pod, struct container *c);

/* The image was used, or is not wanted any more. The next pull_step() asks anew. */
void pull_forget(struct task *task);
