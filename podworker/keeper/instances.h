/*
 * instances.h - the containers in a keeper's care
 *
 * The working directory is the pod's run directory; see proto/keeper.h.
 */
#pragma once

#include <stdbool.h>

/* Become the parent of orphans. on_change is called after a state file was written. */
void instances_start(void (*on_change)(void));

/* Carry out new orders, and take over what an earlier keeper left. */
void instances_scan(void);

bool instances_any(void);
