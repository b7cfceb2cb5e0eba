/*
 * collector.h - when to look for images to remove, and telling of failure
 *
 * puller/collect.h has what goes. It runs every five minutes, unless the settings
 * turn off both the thresholds and the age limit.
 */
#pragma once

void collector_start(void);

/* The store may have grown: collect now if its disk is over the high threshold. Cheap otherwise. */
void collector_check(void);
