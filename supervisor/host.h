/*
 * host.h - what must hold on this machine before the tree starts
 */
#pragma once

#include "base/err.h"

/*
 * Check the kubeconfig and our programs, choose the OCI runtime, make and lock
 * our directories, and save the settings for the children. May block briefly.
 */
int host_prepare(struct err *e);
