/*
 * anchor.h - the podworker's hold on its keeper; see proto/keeper.h
 *
 * The keeper's news, and its death, wake the step.
 */
#pragma once

#include "base/err.h"

/* From a step: be connected to a keeper, starting one if there is none. A failure is tried again later. */
int anchor_hold(struct err *e);

/* Have the keeper look for new orders. One that is not held yet looks when it is. */
void anchor_ring(void);

/* Let go. The keeper exits once it has no containers. */
void anchor_release(void);
