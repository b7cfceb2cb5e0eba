/*
 * exec.h - podvisorctl exec, which runs the command itself, by proto/console.h
 */
#pragma once

#include "supervisor/ctl/invocation.h"

/* Once the command has run, the result is its exit code. */
enum outcome ctl_exec_run(const struct invocation *call);
