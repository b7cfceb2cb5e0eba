/*
 * runtime.h - how crun or runc is asked to run a bundle
 *
 * The runtime's own state goes in the bundle's directory and with it, which saves running its `delete`.
 */
#pragma once

#include "podworker/provider/provider.h"

/* Write config.json, and add the command that starts it to the launch. `root` is its mounted root. */
int runtime_prepare(const struct launch *launch, int root, struct err *e);

/* The last error that the runtime logged for the bundle in that directory, to free; or NULL. */
char *runtime_error(const char *dir);
