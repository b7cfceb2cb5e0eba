/*
 * deputy.h - a further command in an instance
 *
 * The warden starts it. Our caller gets a child that stands for it: that exits with the command's code,
 * and its death kills the command.
 */
#pragma once

#include "podvisor/provider.h"

pid_t deputy_start(const struct provider_exec *order, struct err *e);
