/*
 * exec.h - another process in a running container, with the user, environment and confinement of its first
 */
#pragma once

#include "podworker/provider/provider.h"

/* See struct provider. */
pid_t exec_start(const char *id, json *command, const char *dir, int output_fd, struct err *e);
pid_t exec_start_with_streams(const struct exec_order *order, struct err *e);
