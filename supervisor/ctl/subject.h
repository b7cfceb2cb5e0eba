/*
 * subject.h - the container that logs or exec is about
 */
#pragma once

#include "proto/sighting.h"
#include "supervisor/ctl/invocation.h"

/*
 * Ask the supervisor for the pod, load its settings, and find the container. Returns the new
 * Sighting that `out` borrows from. Exits on failure. After this, the supervisor is not needed.
 */
json *subject_find(const struct invocation *call, struct sighted *out);
