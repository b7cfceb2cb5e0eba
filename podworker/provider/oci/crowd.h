/*
 * crowd.h - on a node of more than 128 pods, keeps a start or removal from paying for all the others
 *
 * crun and runc read the table of mounts, copy it into the container's namespace and take it apart again.
 * A pod has six mounts, so among a thousand pods that is a quarter of a start. podvisor-launcher therefore
 * shows the runtime only its own pod's, unless the container has a mount or a device of the machine's.
 *
 * Another quarter goes to an interface's link-local IPv6 address, which is announced about ten times, and
 * by a bridge to every other pod. So a pod on a bridge with only IPv4 ranges gets no such address.
 *
 * A fifth of a removal goes to host-local, which reads every lease to find the pod's. We know its name.
 */
#pragma once

#include "podvisor/provider.h"

/* Call this before a CNI plugin, given its input, makes the pod's interface. */
void crowd_calm_network(json *input);

/* Whether this CNI plugin's DEL is to run without its "ipam", and leave the leases to us. */
bool crowd_spares_ipam(json *plugin);

/* Begin the launch's command with the launcher's words, if it is to be used. Its mounts are complete. */
void crowd_begin_command(const struct provider_launch *launch);

/* Remove what launchers share. The next one makes it again. */
void crowd_release(void);
