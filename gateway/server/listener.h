/*
 * listener.h - a port on which HTTP is served
 */
#pragma once

#include "gateway/server/visit.h"

/* Set the first group. It lasts for ever. */
struct listener {
	const char *address; /* see settings.address */
	int port;
	bool has_tls; /* then tls_refresh() must have found a certificate */
	void (*serve)(struct visit *v);

	struct evhttp *http; /* NULL until it listens */
};

int listener_start(struct listener *listener, struct err *e);
