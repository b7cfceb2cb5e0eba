/*
 * exec.h - another process in a running container, with the user, environment and confinement of its first
 */
#pragma once

#include "base/json.h"
#include "podvisor/provider.h"

/* See struct provider. */
pid_t exec_start(const struct provider_exec *order, struct err *e);
