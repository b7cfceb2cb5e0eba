/*
 * target.h - another container's PID namespace, for an ephemeral container to join
 *
 * It is pinned by a mount in the joining instance's directory. A path in /proc could name
 * a stranger by the time that the runtime opens it, should the target end and its pid be reused.
 */
#pragma once

#include <stdbool.h>

#include "podvisor/err.h"

/* For a job. Both are instance ids. Fails if the target does not run. */
int target_pin(const char *id, const char *target, struct err *e);
void target_unpin(const char *id);

bool target_is_pinned(const char *id);

/* Where the pin is, to free. */
char *target_path(const char *id);
