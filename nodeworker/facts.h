/*
 * facts.h - this machine, measured; each result is a new value in a Node's terms
 */
#pragma once

#include "base/json.h"

json *facts_capacity(void);
/* All of it, less reservations, hard eviction thresholds, and the memory of huge pages. */
json *facts_allocatable(json *capacity);
json *facts_node_info(void);

/*
 * The configured addresses, else that of the interface with the default route: IPv4
 * before IPv6, unless "::" is configured. Empty if there is none yet.
 */
json *facts_addresses(void);
