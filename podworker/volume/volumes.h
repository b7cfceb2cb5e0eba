/*
 * volumes.h - keeps a pod's volumes in place and up to date; the worker's side
 *
 * Gathers what projected, configMap, secret and downwardAPI volumes hold, and
 * runs a job whenever that changes. A volume whose content cannot be had keeps
 * what it has.
 *
 * A volume that only ephemeral containers mount is an extra. It is made when the first
 * of them comes, and its troubles, which become Events here, hold back only those.
 */
#pragma once

#include "podworker/downward.h"
#include "podworker/life.h"

struct volumes *volumes_new(void);
void volumes_free(struct volumes *v);

/* Labels or annotations may have changed. */
void volumes_on_manifest(struct volumes *v);

/* From a step. Returns 0 once all but extras are in place, OP_WAIT until then, or -errno with what stands in
 * the way. */
int volumes_step(struct volumes *v, const struct downward *facts, const struct life *life, struct err *e);

/* Whether that is an extra, and in place. */
bool volumes_has_extra(const struct volumes *v, const char *name);

/* False while this container, a spec, lacks an extra, or an update may remove what it mounts by subPath. The
 * end of either wakes the step. */
bool volumes_allow_launch(const struct volumes *v, json *container);

/* For a pod that will start nothing more: drop its sources and their copies. Returns as job_abandon(). */
bool volumes_abandon(struct volumes *v);
