/*
 * turn.h - the pod's turns to start and to be removed (proto/inquiry.h)
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/*
 * Whether the pod may make its volumes or its sandbox, or first start a container. If not, it is woken
 * when it may. A critical pod always may.
 */
bool turn_take(void);

/* The same for removing its sandbox, which does without a nodeworker that is silent or gone for a second. */
bool turn_take_for_removal(void);

bool turn_is_awaited(void);

/* Give the turn back once it has been had for this long. */
void turn_keep_for(int64_t ms);

/* After each step: give the turn back, unless its work is under way or the step has asked for it. */
void turn_review(bool is_working);
