/*
 * remains.h - ending an instance
 *
 * What its warden leaves behind goes with its PID namespace, its cgroup or its brand (brand.h). A pid
 * from a file is believed only of a process that shows the instance's id, and is signalled by pidfd.
 */
#pragma once

#include <sys/types.h>

#include "podvisor/json.h"

/* Signal the instance's warden, if that is what has the pid. It passes on all but SIGKILL. */
void remains_signal(json *pod, const char *id, pid_t pid, int signo);

/* The warden has ended. If it was killed, and so could not kill its descendants, do that. */
void remains_kill(json *pod, const char *id);

/* Kill all that runs or is just starting, wait for that, and remove the instance's cgroups. */
int remains_remove(json *pod, const char *id, struct err *e);

/* Remove the instance's cgroups, or with NULL the pod's, if there are any. */
int remains_remove_cgroups(const char *id, struct err *e);
