/*
 * sandbox.h - what a pod's containers share: network, IPC, UTS and perhaps PID namespaces, and /dev/shm
 *
 * They are mounts in the pod's run directory, so no process has to hold them. A PID
 * namespace alone needs one; pause.h makes both.
 */
#pragma once

#include "base/json.h"

int sandbox_create(json *pod, const char *hostname, struct err *e);
int sandbox_remove(struct err *e);
bool sandbox_is_mounted(void);

/* Set the pod's sysctls, if they are allowed. Some name an interface, so the network comes first. */
int sandbox_set_sysctls(json *pod, struct err *e);

/* One of the network or IPC namespace, allowed or not. */
int sandbox_set_sysctl(const char *name, const char *value, struct err *e);

/* Whether each container has a PID namespace to itself. */
bool sandbox_isolates_processes(json *pod);

/* The path of "net", "ipc", "uts" or "pid", to free; NULL unless the pod has that one of its own. */
char *sandbox_namespace(json *pod, const char *name);

/* Keep the namespace at `source`, a path in /proc, as the pod's. */
int sandbox_pin(const char *source, const char *name, struct err *e);

/* What the containers see at /dev/shm, to free. */
char *sandbox_shm(json *pod);
