/*
 * history.h - the `events` command
 */
#pragma once

#include "supervisor/ctl/invocation.h"

enum outcome history_run(const struct invocation *call);
