/*
 * csinode.h - tells the cluster of the CSI drivers: in the CSINode, and in the Node's annotation and labels
 *
 * A node that has never had a driver gets no CSINode.
 */
#pragma once

#include "base/json.h"

/* Writing begins once both are known. `drivers` is an object of registry_driver()s, by name. */
void csinode_bind(const char *node_uid);
void csinode_list(json *drivers);
