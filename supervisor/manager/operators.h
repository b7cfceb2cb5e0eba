/*
 * operators.h - asking each controller's program what it is
 */
#pragma once

#include "base/json.h"
#include "podvisor/clock.h"

#define OPERATORS_PATIENCE_MS SECONDS(10) /* the usual limit_ms */

/*
 * Run each `PROGRAM --describe`, for limit_ms at most, and see that it fits the file. Adds `operator` to the
 * controllers of `manager` (proto/charter.h), and completes their `webhook`. Blocks. An error names the
 * controller.
 */
int operators_describe(json *manager, int64_t limit_ms, struct err *e);
