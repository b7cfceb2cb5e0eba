/*
 * status.h - a pod's whole status, from its life and its manifest
 */
#pragma once

#include "podworker/life.h"

/* A new status in kubelet's terms. Notes in the life when each condition last flipped, and does no I/O. */
json *status_build(struct life *life, json *pod, int64_t now_s);

/* Whether two manifests of one pod have the same readiness gates open. */
bool status_gates_agree(json *a, json *b);

/* Why a container waits, as a new {reason, message?}. */
json *status_waiting(const struct life *life, const struct container *c, json *pod);

/* All that can be said of a pod that was cleared away without its record, given its last status. */
json *status_salvaged(json *last, int64_t now_s);
