/*
 * logs.h - podvisorctl logs, which reads the container's files itself
 */
#pragma once

#include "supervisor/ctl/invocation.h"

enum outcome ctl_logs_run(const struct invocation *call);
