/*
 * join.h - podvisorctl join: has the joiner (proto/joiner.h) do it, and starts the service
 */
#pragma once

#include "supervisor/ctl/invocation.h"

/* Returns a new {node, server, kubeconfig, config, started}. Exits on failure. */
json *ctl_join(const struct invocation *call);
void ctl_join_render(struct buf *out, json *result);

/* Run an errand to its end, and return its last line as a new object. */
json *ctl_join_errand(json *order);
