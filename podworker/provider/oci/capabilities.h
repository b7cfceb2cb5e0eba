/*
 * capabilities.h - the capabilities that a container gets
 */
#pragma once

#include "base/json.h"

/*
 * The default set changed by the container's {add, drop}, or all if it is privileged, as a
 * new array of "CAP_" names. One that we lack ourselves cannot be given, and is
 * left out. An unknown name is an error.
 */
int capabilities_resolve(json *container, json **out, struct err *e);
