/*
 * sandbox.h - what a pod's containers share: network, IPC and UTS namespaces, and /dev/shm
 *
 * They are mounts in the pod's run directory, so no process has to hold them.
 */
#pragma once

#include "base/json.h"

int sandbox_create(json *pod, const char *hostname, struct err *e);
int sandbox_remove(struct err *e);

/* The path of "net", "ipc" or "uts", to free; NULL if the pod uses the host's. */
char *sandbox_namespace(json *pod, const char *name);

char *sandbox_shm(void);
