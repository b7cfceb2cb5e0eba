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

/* What a manager's results (manager/overview.h) have in common with these. */

/* Unless `detail` is NULL, it gets a reference to what the operator has described, or NULL. */
json *view_worker(const struct worker *w, json **detail);
json *view_tree_of_roles(void);
json *view_status_of_roles(void);

const char *view_state_of(const struct worker *w);

/* NULL if the process is well. */
const char *view_ailment_of(const struct slot *slot);

void view_add_problem(json *problems, const char *format, ...) PRINTF(2, 3);
