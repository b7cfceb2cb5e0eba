/*
 * views.h - the node as podvisorctl sees it: the results in proto/control.h, each a new value
 */
#pragma once

#include "supervisor/workers.h"

json *view_ps(void);
json *view_tree(void);
json *view_inspect(const struct worker *w);

/* With what the roles have answered since roles_ask(). */
json *view_status(void);

/* {STATE: count}, of the states that some pod is in. */
json *view_pods_by_state(void);
