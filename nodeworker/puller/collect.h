/*
 * collect.h - which images go unasked, by the settings
 *
 * Never one that a pod holds, or that has a name from an import. Of the others:
 * those unused for image_max_age_ms; and from the high threshold down to the low
 * one, those unused for image_min_age_ms, the least recently used first.
 *
 * Layers of no image go before any image does. While the disk has room they stay
 * for an hour, for the failed pull's next try.
 *
 * A pull that filled the disk has since removed its draft, so the disk may be below the
 * threshold again. COLLECT_AS_FULL has it count as full, and spares the layers for the next
 * try. COLLECT_ALL knows no threshold, and is for a node that would otherwise evict a pod.
 */
#pragma once

#include "nodeworker/puller/prune.h"

enum collect_aim { COLLECT_EXCESS, COLLECT_AS_FULL, COLLECT_ALL };

/* Sets *result to a new object, as in image/errands.h. Goes on after a failure, and returns the last. */
int collect_run(struct pruning *p, enum collect_aim aim, json **result, struct err *e);
