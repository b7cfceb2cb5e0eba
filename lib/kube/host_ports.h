/*
 * host_ports.h - the ports of the node that a pod holds
 */
#pragma once

#include "base/json.h"

/*
 * Those of its sidecars and containers that have a hostPort, as a new array. The scheduler
 * counts none of an init container that ends, so such a port may be another pod's.
 */
json *host_ports_of(json *pod);
