/*
 * sightings.h - the results of "sight" and "sight-all" in proto/control.h, each a new object
 */
#pragma once

#include "supervisor/workers.h"

json *sightings_one(const struct worker *w);

/* `after` may be NULL. */
json *sightings_page(const char *after);
