/*
 * cni.h - attaches a pod's network namespace through the CNI plugins
 *
 * What a DEL needs is saved before the first ADD, in the pod's state directory:
 * cni.json, {version, network, args, portMappings, result?}. So a DEL follows a
 * failed ADD too, a reboot, and a change of the node's configuration. The
 * attachment's container ID is the pod's UID.
 */
#pragma once

#include "base/json.h"

/* Adds the pod's addresses to `ips`, one per family. */
int cni_add(json *pod, const char *netns, json *ips, struct err *e);

/* Undo cni_add(), if it was ever begun. netns may be NULL, or gone. */
int cni_delete(const char *netns, struct err *e);
