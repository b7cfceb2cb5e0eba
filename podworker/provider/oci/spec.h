/*
 * spec.h - an instance's config.json, by the OCI runtime specification
 */
#pragma once

#include "base/json.h"
#include "podvisor/provider.h"

/* Fill in `config`. `root` is the mounted root file system. */
int spec_build(const struct provider_launch *launch, int root, json *config, struct err *e);
