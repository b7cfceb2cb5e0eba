/*
 * hostpath.h - the types of a hostPath volume
 */
#pragma once

#include "podvisor/err.h"

/* Check that path is of that type, creating it if the type says so. The empty type checks nothing. */
int hostpath_check(const char *path, const char *type, struct err *e);
