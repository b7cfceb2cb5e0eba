/*
 * turn.h - the pod's turn to make its sandbox and first start its containers (proto/inquiry.h)
 */
#pragma once

#include <stdbool.h>

/* Whether the pod may go ahead. If not, it is woken when it may. */
bool turn_take(void);

/* After each step: give the turn back, unless a start is under way or the step has asked for it. */
void turn_review(bool is_starting);
