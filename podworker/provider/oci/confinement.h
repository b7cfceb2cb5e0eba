/*
 * confinement.h - what keeps a container from the host: masks, devices, seccomp and AppArmor
 */
#pragma once

#include "podworker/provider/provider.h"

/* Add them to a configuration that has its process. */
int confinement_apply(const struct launch *launch, json *config, struct err *e);
