/*
 * load.h - a provider from an entry of settings.providers
 *
 * A shared object runs with all our rights. So it is refused unless only root and our own user
 * can change it, or any directory above it. It is never unloaded.
 */
#pragma once

#include "podvisor/provider.h"

/* Fill in `out`, with what it takes from its base. An error names the entry. */
int load_provider(const char *entry, struct provider *out, struct err *e);

/* The part of that which follows the loading: check what a provider of that name defines, and complete it. */
int load_definition(const struct provider *defined, const char *name, struct provider *out, struct err *e);
