/*
 * node_up.h - the job in which a provider sets the node up; see proto/providers.h
 */
#pragma once

#include "podvisor/job.h"
#include "podvisor/provider.h"

extern const struct job_def job_node_up;

/* Its last step. One bad label or resource would make the API server refuse the whole Node. */
int node_up_check(const struct provider_node *node, struct err *e);
