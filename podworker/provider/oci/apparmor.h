/*
 * apparmor.h - which AppArmor profile a container gets
 *
 * Where the node has AppArmor, a container that is not privileged and names no profile gets
 * APPARMOR_DEFAULT. The first to need that loads it, unless the kernel has one of that name.
 */
#pragma once

#include "base/json.h"

#define APPARMOR_DEFAULT "podvisor-default"

struct apparmor_host {
	const char *loaded; /* the kernel's list of profiles */
	const char *parser;
};

/* Sets *name, borrowed from the pod or constant; NULL for none. `host` is NULL on a node without AppArmor. */
int apparmor_resolve_on(const struct apparmor_host *host, json *pod, json *container, const char **name,
			struct err *e);

/* The same, on this node. */
int apparmor_resolve(json *pod, json *container, const char **name, struct err *e);
