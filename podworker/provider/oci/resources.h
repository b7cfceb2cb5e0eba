/*
 * resources.h - a container's requests and limits, in the OCI runtime's terms
 */
#pragma once

#include "base/json.h"
#include "podvisor/provider.h"

/* Set linux.resources and process.oomScoreAdj. A limit that the node cannot set goes into facts.unenforced.
 */
int resources_apply(const struct provider_launch *launch, json *config, struct err *e);

/* The oom_score_adj that a container should have, on a node with that much memory. */
int64_t resources_oom_score(json *pod, json *container, int64_t node_bytes);
