/*
 * listener.h - a port on which HTTP is served
 */
#pragma once

#include <openssl/ssl.h>

#include "https/visit.h"

/* In bytes. */
struct listener_limits {
	size_t request, body; /* beyond them: 431 and 413 */
	size_t head;          /* 0: as `request`. Beyond it libevent answers, with 400. */
	/* Of all requests that are being read or served; 0: none. Beyond it a large one gets 429. */
	size_t together;
	/* If it is set and says no, a stranger's request has CONNECTION_SMALL_MAX. session may be NULL. */
	bool (*is_certified)(SSL *session);
};

/* Set the first group. It lasts for ever. */
struct listener {
	const char *address; /* see settings.address */
	int port;
	const struct listener_limits *limits;
	SSL *(*new_session)(const struct listener *listener); /* NULL for plain HTTP; never fails */
	void (*serve)(struct visit *v);

	struct evhttp *http; /* NULL until it listens */
};

/* Listen, unless it does already or has no port. What is wrong is appended to `faults`, as text. */
void listener_open(struct listener *listener, json *faults);
