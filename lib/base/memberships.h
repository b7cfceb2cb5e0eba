/*
 * memberships.h - the cgroups that this process is in, one for each hierarchy that is mounted
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buf.h"
#include "podvisor/err.h"

/* Zero it first. */
struct memberships {
	/* The current one. */
	char *hierarchy; /* where it is mounted */
	const char *group;
	bool is_v1;

	struct buf text;
	char *rest;
};

#define auto_memberships __attribute__((cleanup(memberships_free)))

int memberships_read(struct memberships *m, struct err *e);
/* False after the last. */
bool memberships_next(struct memberships *m);
void memberships_free(struct memberships *m);

/*
 * Moving another process between cgroups first waits for an RCU grace period, 5 to 15 ms, unless a move
 * has just done so. This waits in the place of one that is about to come, by moving a child, which must
 * never leave our cgroups, to where it is already.
 */
void memberships_prepare_for_a_move(pid_t child);
