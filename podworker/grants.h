/*
 * grants.h - what device plugins give a container, which the nodeworker is asked for before each start
 */
#pragma once

#include "podworker/pod.h"

/*
 * Add it to the input of job_prepare, whose "process" must be there. Otherwise -EAGAIN, with the cause in
 * e, which is empty while there is none. The answer wakes the step.
 */
int grants_add(struct task *task, const struct container *c, json *spec, json *input, struct err *e);
