/*
 * confinement.h - what keeps a container from the host: masks, devices, seccomp and AppArmor
 */
#pragma once

#include "base/json.h"
#include "podvisor/provider.h"

/* Add them to a configuration that has its process. */
int confinement_apply(const struct provider_launch *launch, json *config, struct err *e);
