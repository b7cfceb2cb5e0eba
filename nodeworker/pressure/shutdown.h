/*
 * shutdown.h - stops the pods in order of priority while the machine waits to shut down
 *
 * Each group has its own time, and the next begins as soon as its pods have ended and said so.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"

/* Does nothing unless the settings give a shutdown time. on_change: shutdown_has_begun() has changed. */
void shutdown_start(loop_fn *on_change);

bool shutdown_has_begun(void);

/* A new {reason, message} if it has; else NULL. */
json *shutdown_refusal(void);

/* A new array of {priority, ms}, the lowest first: a group takes the pods from its priority up to the next.
 */
json *shutdown_groups(void);
