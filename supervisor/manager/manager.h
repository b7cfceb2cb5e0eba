/*
 * manager.h - a manager's controllers, each of which starts once its kinds are served and we lead
 *
 * The patcher runs the election. When we no longer lead, or cannot be sure, every child is killed and
 * the supervisor begins afresh (upgrade.h), as a standby.
 */
#pragma once

#include "proto/ipc.h"
#include "supervisor/controller.h"
#include "supervisor/manager/discovery.h"

struct member {
	struct controller controller; /* zeroed until it runs */
	struct discovery discovery;
	bool runs;
};

/* Once the roles have been started. */
void manager_start(void);

/* After a role's answer: a watch that fails may be of a kind that is no longer served. */
void manager_on_pong(void);

/* The patcher's LEADER. */
void manager_on_leader(const struct msg *m);

/* Once no worker is left. Call it until it says that the Lease is released, or not worth more waiting. */
bool manager_resign(void);

/* In the file's order, and then NULL. */
const struct member *manager_member(size_t index);

/* True also without an election. */
bool manager_leads(void);

/* Who has the Lease, or NULL. */
const char *manager_holder(void);
