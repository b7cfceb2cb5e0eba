/*
 * revision.h - a number that changes whenever an object does, but for its status
 *
 * The generation will not do: many kinds have none, and it ignores labels and
 * annotations. Records hold these numbers, so a change to how they are made
 * has every machine that has completed run once more.
 */
#pragma once

#include "base/json.h"

#define REVISION_GONE 0

/* Above 0. Without a status subresource the generation counts statuses too, and is left out. */
int64_t revision_of(json *object, bool has_status_subresource);

/* A number that changes whenever its status does. */
int64_t revision_of_status(json *object);
