/*
 * hidden.h - what a container that is not privileged must not see of its node
 */
#pragma once

#include "podvisor/json.h"

/* Push the paths of the node's credentials and directories. Fails if the kubeconfig cannot be read. */
int hidden_list(json *paths, struct err *e);
