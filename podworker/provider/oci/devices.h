/*
 * devices.h - the host's devices, for a privileged container
 */
#pragma once

#include "base/json.h"

/*
 * Add an entry of linux.devices for each node below `dir`, which stands for /dev. Left out are
 * those that the runtime makes anew, and those at or below the target of one of a launch's mounts.
 */
void devices_of_host(const char *dir, json *mounts, json *devices);

/* Push a launch's devices on linux.devices, and the rules that allow them on linux.resources.devices. */
int devices_grant(json *granted, json *devices, json *rules, struct err *e);
