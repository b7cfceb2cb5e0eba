/*
 * command.h - running an exec action in a container, from a job
 */
#pragma once

#include "base/json.h"

/*
 * Returns a new outcome. `dir` is the caller's alone, and holds the command's pid. If the time runs
 * out, the command is killed with all that it started; so is one that a killed job left in `dir`.
 * One without a time limit succeeds only once nothing holds its output open, as with containerd.
 */
json *command_run(json *pod, const char *id, json *action, const char *dir);
