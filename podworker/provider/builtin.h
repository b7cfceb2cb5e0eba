/*
 * builtin.h - the providers that are part of the podworker
 */
#pragma once

#include "podvisor/provider.h"

/* NULL if there is none of that name. */
const struct provider *builtin_provider(const char *name);
