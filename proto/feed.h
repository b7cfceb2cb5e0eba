/*
 * feed.h - podvisor/feed.h, and what podvisor's own roles need besides
 */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "podvisor/feed.h"

/* A query that starts so is answered from files on this node, with or without an API server. */
#define FEED_LOCAL "/local/"

/* Every struct feed_object, by UID. */
const struct map *feed_objects(const struct feed *feed);
