/*
 * join.h - the errand that makes this machine a node, and leaves the files that kubeadm would
 *
 * The token reaches no disk. The kubeconfig is written last, so a join that fails can be repeated.
 */
#pragma once

#include "base/json.h"

/* Both are as in proto/joiner.h. */
int join_run(json *order, json *result, struct err *e);
