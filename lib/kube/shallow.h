/*
 * shallow.h - API objects that nest deeper than we can parse
 *
 * The API server takes 10,000 levels. Such an object must still be told of its fault, and be let go when
 * it is deleted. So it loses what lies below SHALLOW_DEPTH, and gains a member that says so.
 */
#pragma once

#include "base/span.h"

/* The rest of JSON_MAX_DEPTH is for the messages and files that hold an object. */
#define SHALLOW_DEPTH 500

/* An object with null for each value that is too deep, and FEED_UNREADABLE; to free. NULL if it has none. */
char *shallow_copy(struct span object);
