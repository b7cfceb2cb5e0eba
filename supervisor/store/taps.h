/*
 * taps.h - one feed for each query, and so one copy of its objects, however many follow it
 */
#pragma once

#include "proto/feed.h"

/*
 * As feed_open(), with all three handlers, and for ever. A latecomer is told from the loop of what the feed
 * has already, and then of its state. Until that, feed_is_synced() may be ahead of what it has been told.
 */
struct feed *taps_open(const char *query, const struct feed_handlers *handlers, void *arg);
