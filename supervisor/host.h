/*
 * host.h - what must hold on this machine for the tree to run
 */
#pragma once

#include <sys/types.h>

#include "base/json.h"

/* Names the run directory of the supervisor that has asked for host_check(), and that we would replace. */
#define HOST_RUNNING_VARIABLE "PODVISOR_RUNNING"

/*
 * Check the kubeconfig and our programs, choose the OCI runtime, make and lock
 * our directories, and save the settings for the children. May block briefly.
 */
int host_prepare(struct err *e);

/* The checks alone, and more thorough ones. Changes nothing on disk, and leaves the settings unusable. */
int host_check(struct err *e);

/* Put the saved settings right, if something has damaged them. */
void host_mend(void);

/* Let our locks survive an exec, and name them in a new value; and take them back, if it is not NULL. */
json *host_bequeath_locks(void);
void host_inherit_locks(json *locks);

/* The resident bytes that a process shares with no other, or 0. */
int64_t host_memory_of(pid_t pid);
