/*
 * detours.h - an instance's volumes on a node that can have no mount namespace
 *
 * They are links in a tree of the instance's own, which its commands find by DETOURS_VARIABLE.
 */
#pragma once

#include "podvisor/provider.h"

#define DETOURS_VARIABLE "PODVISOR_ROOT"
#define DETOURS_CAUSE "the node may not create user namespaces"

/* Make the tree at `root` and warn of it, or fail for what only a mount could do. */
int detours_make(const struct provider_launch *launch, const char *root, struct err *e);

/* Where the commands find an absolute path that may lie in a volume; to free. */
char *detours_translate(const struct provider_launch *launch, const char *root, const char *path);
