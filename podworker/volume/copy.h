/*
 * copy.h - copies a tree of files that nobody changes meanwhile
 */
#pragma once

#include "podvisor/err.h"

#define COPY_DEPTH_MAX 128

/*
 * Make the directory `to` like the directory `from`, a descriptor that may be O_PATH: with
 * owners, modes, times, extended attributes, hard links and special files. Follows no link.
 */
int copy_tree(int from, const char *to, struct err *e);
