/*
 * finalizer.h - putting the operator's finalizer on the object, and taking it off
 *
 * Call either from a round of steps until it is true; each wakes the worker when
 * there is progress. Failures are reported and retried without limit. The
 * patches are bound to the UID, and leave others' finalizers as they are.
 */
#pragma once

#include "podvisor/operator.h"

/* True once the manifest shows it. */
bool finalizer_add(const char *name);

/* Also from an object that has only left the controller's selectors. */
bool finalizer_remove(const char *name);

/* The JSON patch that does either to this object, a new value; NULL if it is so already. */
json *finalizer_patch(json *object, const char *name, bool wanted);
