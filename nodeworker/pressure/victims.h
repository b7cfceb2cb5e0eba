/*
 * victims.h - which pods go, in kubelet's order; no I/O
 *
 * Pods are demands (fit.h) in an object, by UID.
 */
#pragma once

#include "base/json.h"

/*
 * The UID of the one to evict, borrowed; NULL if all are critical. `usage` has a number for each UID,
 * to hold against its request of `resource`, which may be NULL. First go those above their requests,
 * then the lowest priority, then the largest excess.
 */
const char *victims_of_pressure(json *pods, json *usage, const char *resource);

/*
 * The UIDs, as a new array, of those that make way for a critical pod, which is short of these
 * amounts. NULL if even all that may go would not do. Guaranteed pods go last, and BestEffort first.
 */
json *victims_of_preemption(json *pods, json *demand, json *shortfall);
