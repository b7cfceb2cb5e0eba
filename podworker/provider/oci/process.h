/*
 * process.h - the "process" of an OCI configuration: the pod's wishes over the image's defaults
 */
#pragma once

#include "base/json.h"
#include "podvisor/provider.h"

#define PROCESS_TERM "xterm" /* TERM, for a process that has a terminal */

/* `root` is the mounted root file system. Adds user and stopSignal to the launch's facts. */
int process_build(const struct provider_launch *launch, int root, json *process, struct err *e);
