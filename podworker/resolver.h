/*
 * resolver.h - a pod's resolv.conf, by its dnsPolicy and dnsConfig
 */
#pragma once

#include "base/json.h"

struct resolver_node {
	const char *inherited; /* the node's own file; NULL if it is to pass on none */
	json *cluster_dns;
	const char *cluster_domain;
	bool is_ipv6;
	bool is_standalone; /* so that no cluster's DNS is missed */
};

/*
 * Append it to out. It keeps 3 servers and 32 search domains at most, the domains in 2,048
 * characters. What it leaves out or cannot do goes into `warnings`; see provider_warn().
 */
void resolver_compose(json *pod, const struct resolver_node *node, struct buf *out, json *warnings);
