/*
 * overview.h - a manager as podvisorctl sees it: the results in proto/control.h, each a new value
 */
#pragma once

#include "supervisor/workers.h"

/* The objects whose workers' names follow `after`, which may be NULL. */
json *overview_page(const char *after);

json *overview_tree(void);
json *overview_inspect(const struct worker *w);

/* With what the roles have answered since roles_ask(). */
json *overview_status(void);

/* "CONTROLLER/NAMESPACE/NAME", to free. */
char *overview_name(const struct worker *w);

/* By that name, by any end of it, by its UID or by CONTROLLER/UID. -ENOENT, or -EINVAL if several fit. */
int overview_find(const char *word, struct worker **out, struct err *e);
