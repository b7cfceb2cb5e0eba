/*
 * manager_dirs.h - where a manager keeps its files unless it is told, and where podvisorctl looks
 *
 * Each is a directory of the manager's name in the first of some places that is ours alone, or that we
 * can make:
 *
 * - run: /run/podvisor-managers; the same in $XDG_RUNTIME_DIR; podvisor-managers-<uid> in $TMPDIR or /tmp
 * - state: /var/lib/podvisor-managers; the same in $XDG_STATE_HOME or ~/.local/state
 */
#pragma once

#include "base/json.h"

/* For the caller to free; NULL if no place will do. Neither changes anything on disk. */
char *manager_dirs_run(const char *name);
char *manager_dirs_state(const char *name);

/* If dir is in one of those places, make that place, and see that nobody else has meanwhile. */
int manager_dirs_secure(const char *dir, struct err *e);

/* The run directories in those places, as a new array. Their managers may have ended. */
json *manager_dirs_list(void);
