/*
 * oci_runtime.h - which program starts a node's containers
 */
#pragma once

#include "podvisor/err.h"

/*
 * Turn settings.oci_runtime, which may be empty or a bare name, into the path of one that will work here.
 * It may stay empty on a node without the oci provider.
 */
int oci_runtime_choose(struct err *e);
