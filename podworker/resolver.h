/*
 * resolver.h - a pod's resolv.conf, by its dnsPolicy and dnsConfig
 */
#pragma once

#include "base/json.h"

/* Append it to out. `inherited` is the node's own file. Keeps 3 servers and 32 search domains at most. */
void resolver_compose(json *pod, const char *inherited, json *cluster_dns, const char *cluster_domain,
		      struct buf *out);
