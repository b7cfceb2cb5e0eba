/*
 * dial.h - a TCP connection to a port on a pod's loopback: 127.0.0.1, or else ::1
 *
 * It never blocks, and gives each address about 30 s.
 */
#pragma once

#include "base/loop.h"
#include "podvisor/err.h"

/* The owner fills in the first members of a zeroed struct. */
struct dial {
	const char *namespace; /* the path of a network namespace; NULL for our own */
	uint16_t port;
	/* With a socket that does not block, for the owner to close; or with -1 and why. */
	void (*on_done)(void *arg, int fd, const char *error);
	void *arg;

	int family, first_error;
	struct loop_io io;
};

/* Unless this fails, on_done follows from the loop. */
int dial_start(struct dial *d, struct err *e);
void dial_stop(struct dial *d);
