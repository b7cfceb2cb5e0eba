/*
 * volumes.h - keeps a pod's volumes in place and up to date; the worker's side
 *
 * Gathers what projected, configMap, secret and downwardAPI volumes hold, and
 * runs a job whenever that changes. A volume whose content cannot be had keeps
 * what it has.
 */
#pragma once

#include "podworker/downward.h"

struct volumes *volumes_new(void);
void volumes_free(struct volumes *v);

/* Labels or annotations may have changed. */
void volumes_on_manifest(struct volumes *v);

/*
 * From a step. `mounted` says that an earlier worker has set them up. Returns 0
 * once all are in place, OP_WAIT until then, or -errno with what stands in the way.
 */
int volumes_step(struct volumes *v, const struct downward *facts, bool mounted, struct err *e);

/* For a pod that will start nothing more: drop its sources and their copies. Returns as job_abandon(). */
bool volumes_abandon(struct volumes *v);
