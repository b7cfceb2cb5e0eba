/*
 * cni.h - attaches a pod's network namespace through the CNI plugins
 *
 * What a DEL needs is saved before the first ADD, in the pod's state directory:
 * cni.json, {version, network, args, result?} and, each under its own name, the
 * wishes that a plugin has the capability for. So a DEL follows a
 * failed ADD too, a reboot, and a change of the node's configuration. The
 * attachment's container ID is the pod's UID, which lets a DEL with today's
 * configuration find the address if that file is damaged or lost.
 *
 * In the pod's run directory, "cni.busy" is locked by the plugin that runs, and
 * "cni.released" says that a DEL has followed the last ADD.
 */
#pragma once

#include "base/json.h"
#include "podvisor/provider.h"

/* Adds the pod's addresses to the order. */
int cni_add(const struct provider_sandbox *order, const char *netns, struct err *e);

/*
 * Undo cni_add(), if it was ever begun. netns may be NULL, or gone. With
 * `to_be_sure`, do so also if a power loss may have taken the record of it.
 */
int cni_delete(const char *netns, bool to_be_sure, struct err *e);
