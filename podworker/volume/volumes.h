/*
 * volumes.h - keeps a pod's volumes in place and up to date; the worker's side
 *
 * Gathers what projected, configMap, secret and downwardAPI volumes hold, and
 * runs a job whenever that changes. A volume whose content cannot be had keeps
 * what it has.
 */
#pragma once

#include "podworker/downward.h"
#include "podworker/life.h"

struct volumes *volumes_new(void);
void volumes_free(struct volumes *v);

/* Labels or annotations may have changed. */
void volumes_on_manifest(struct volumes *v);

/* From a step. Returns 0 once all are in place, OP_WAIT until then, or -errno with what stands in the way. */
int volumes_step(struct volumes *v, const struct downward *facts, const struct life *life, struct err *e);

/* False while an update may remove what this container, a spec, mounts by subPath. Its end wakes the step. */
bool volumes_allow_launch(const struct volumes *v, json *container);

/* For a pod that will start nothing more: drop its sources and their copies. Returns as job_abandon(). */
bool volumes_abandon(struct volumes *v);
