/*
 * spec.h - an instance's config.json, by the OCI runtime specification
 */
#pragma once

#include "podworker/provider/provider.h"

/* Fill in `config`. `root` is the mounted root file system. */
int spec_build(const struct launch *launch, int root, json *config, struct err *e);
