/*
 * collector.h - when to look for images to remove, and telling of failure
 *
 * puller/collect.h has what goes. It runs every five minutes, unless the settings
 * turn off both the thresholds and the age limit.
 */
#pragma once

void collector_start(void);

/* A pull has run out of room: the next collection takes the disk to be full. */
void collector_note_full(void);

/* The store may have grown: collect now if its disk is over the high threshold. Cheap otherwise. */
void collector_check(void);
