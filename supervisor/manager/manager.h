/*
 * manager.h - a manager's controllers, each of which starts once its kinds are served and we lead
 *
 * The patcher runs the election. When we no longer lead, or cannot be sure, every child is killed and
 * the supervisor begins afresh (upgrade.h), as a standby.
 */
#pragma once

#include "proto/ipc.h"

/* Once the roles have been started. */
void manager_start(void);

/* The patcher's LEADER. */
void manager_on_leader(const struct msg *m);

/* The Manager of proto/control.h, as a new object. What keeps a controller waiting is added to `problems`. */
json *manager_describe(json *problems);
