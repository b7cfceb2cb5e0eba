/*
 * runtime.h - how crun or runc is asked to run a bundle
 *
 * The runtime's own state goes in the bundle's directory and with it, which saves running its `delete`.
 */
#pragma once

#include "base/json.h"
#include "podvisor/provider.h"

/* Write config.json, and add the command that starts it to the launch. `root` is its mounted root. */
int runtime_prepare(const struct provider_launch *launch, int root, struct err *e);

/* Begin a command for the bundle in that directory. A verb and its options are to follow. */
void runtime_begin_command(json *command, const char *dir);

/* Run a command to its end, with these streams; -1 is /dev/null. Returns its exit code, or -errno. */
int runtime_run(json *command, const int streams[3], struct err *e);

/* A resize_fn. */
int runtime_update(const struct provider_launch *launch, json *resources, struct err *e);

/* The last error that the runtime logged for the bundle in that directory, to free; or NULL. */
char *runtime_error(const char *dir);
/* The same, of any log in its JSON format. */
char *runtime_logged_error(const char *path);
