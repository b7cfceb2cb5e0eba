/*
 * help.h - the `help` and `version` commands
 */
#pragma once

#include "supervisor/ctl/invocation.h"

enum outcome help_run(const struct invocation *call);
enum outcome help_version(const struct invocation *call);
