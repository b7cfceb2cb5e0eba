/*
 * collector.h - when to look for images to remove, and telling of failure
 *
 * puller/collect.h has what goes. It runs every five minutes, unless the settings
 * turn off both the thresholds and the age limit.
 */
#pragma once

#include "base/loop.h"

void collector_start(void);

/* A pull has run out of room: the next collection takes the disk to be full. */
void collector_note_full(void);

/* Remove every unused image that is old enough, and then call fn, from the loop. One call at a time. */
void collector_reclaim(loop_fn *fn);

/* The store may have grown: collect now if its disk is over the high threshold. Cheap otherwise. */
void collector_check(void);
