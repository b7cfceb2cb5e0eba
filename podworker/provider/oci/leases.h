/*
 * leases.h - makes up for two weaknesses of the CNI plugin host-local
 *
 * Its lease is a file named after the address, and a DEL finds it by its content.
 * A power loss, or a kill between creating and filling it, leaves the file empty,
 * and the address taken for ever. And to find one lease, it reads them all.
 */
#pragma once

#include "base/json.h"

/* Whether the leases of a CNI result are there and filled. If so, a DEL leaves none to look for. */
bool leases_are_intact(const char *network, json *plugin, json *result);

/* Remove those of a CNI result that this container holds, as host-local's DEL would. */
int leases_release(const char *network, json *plugin, json *result, const char *container, struct err *e);

/* If this plugin of that network uses host-local, remove the network's empty leases. */
void leases_remove_empty(const char *network, json *plugin);
