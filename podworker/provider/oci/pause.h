/*
 * pause.h - the PID namespace of a pod with shareProcessNamespace, and its process 1
 *
 * The pod's containers see that process and may be allowed to trace it, so it is a container
 * itself, with less than any of them: podvisor-pause alone in a read-only root, no capability,
 * no descriptor. Its bundle is <pod's run dir>/pause. Nothing of podvisor is its parent, and
 * it ends when the pod's cgroup is removed.
 */
#pragma once

#include "base/json.h"

/* For a job. Does nothing for other pods. */
int pause_start(json *pod, struct err *e);

/* Remove its files, once it has been killed. */
int pause_remove(struct err *e);

/* Whether the pod needs that process, and it has ended or is ending. Quick. */
bool pause_is_lost(json *pod);
