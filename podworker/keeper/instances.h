/*
 * instances.h - the containers in a keeper's care
 *
 * The working directory is the pod's run directory; see proto/keeper.h.
 */
#pragma once

#include <stdbool.h>

#include "podworker/keeper/audience.h"

/* Become the parent of orphans. on_change is called after a state file was written. */
void instances_start(void (*on_change)(void));

/* Carry out new orders, and take over what an earlier keeper left. */
void instances_scan(void);

bool instances_any(void);

/* Whether the files hold all that we know: no launch is under way, and no state unsaved. */
bool instances_are_settled(void);

/* NULL unless that instance runs. */
struct venue *instances_find_venue(const char *id);

/* The FIFOs, inputs and terminals. */
void instances_each_fd(parcel_fn *visit, void *arg);
