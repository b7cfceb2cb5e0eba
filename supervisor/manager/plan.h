/*
 * plan.h - the manager's file, which docs/manager.md describes
 */
#pragma once

#include "base/json.h"

#define PLAN_CONTROLLERS_MAX 64
#define PLAN_KINDS_MAX 32 /* in one `owns` or `watches` */
#define PLAN_WORKERS_MAX 1000
#define PLAN_CONFIG_MAX (64 << 10)

/*
 * Yields settings.manager (proto/charter.h) as a new object, but for `identity` and what operators.h adds.
 * `namespace` is for a file that names none. Runs no program. An error names the file, the line and the
 * cause.
 */
int plan_read(const char *path, const char *namespace, json **out, struct err *e);
