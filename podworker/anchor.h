/*
 * anchor.h - the podworker's hold on its keeper; see proto/keeper.h
 *
 * The keeper's news, and its death, wake the step. Its warnings become Events.
 * A keeper that is not the program beside our own is asked to become it.
 * Each is told the limits of logs that are set now.
 */
#pragma once

#include "podvisor/err.h"

/* From a step: be connected to a keeper, starting one if there is none. A failure is tried again later. */
int anchor_hold(struct err *e);

/* Have the keeper look for new orders. One that is not held yet looks when it is. */
void anchor_ring(void);

/* Let go. The keeper exits once it has no containers. */
void anchor_release(void);

/*
 * Call this every third of the hang timeout. A keeper that has not answered by
 * the next call is continued, and by the one after that killed, unless it is in
 * uninterruptible sleep. One that is too old to answer is left alone.
 */
void anchor_check(void);

/* The pid of the keeper that is held, or 0. */
int anchor_keeper_pid(void);
