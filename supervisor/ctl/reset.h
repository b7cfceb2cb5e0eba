/*
 * reset.h - podvisorctl reset: stops podvisor, and clears away every pod without the cluster's help
 *
 * The podworker's own jobs do the work, so each provider undoes what it made. Images, credentials
 * and whatever lies under a mount stay.
 */
#pragma once

#include "supervisor/ctl/invocation.h"

/* Returns a new {stopped, pods, faults}. It goes on after a fault. */
json *reset_run(const struct invocation *call);
void reset_render(struct buf *out, json *result);
