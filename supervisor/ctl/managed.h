/*
 * managed.h - what podvisorctl does differently for a manager
 */
#pragma once

#include "base/json.h"

/*
 * The run directory, which lasts, of the manager of that name. With NULL, the usual one; but on a machine
 * that has never been a node, that of its only manager. Exits if there is no such manager, or a choice.
 */
const char *managed_find(const char *name);

/* Ask for the pages of `ps` that follow this one. Yields every object, sorted, as a new array. */
json *managed_list(json *first);
