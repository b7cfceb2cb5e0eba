/*
 * instance.h - signalling the instances of containers, by what their keeper wrote
 */
#pragma once

#include <stdbool.h>

/* Returns whether it still runs. Signal 0 only asks. */
bool instance_signal(const char *id, int signo);

/* Whether any instance runs, after sending each its stop signal if `stop`. */
bool instances_remain(bool stop);
