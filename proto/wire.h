/*
 * wire.h - nng sockets on the event loop; for ipc.c alone
 *
 * A listener is a raw REP socket and a dialer a raw REQ socket. Raw, they have
 * no turns and no resends: either side sends when it likes, and the listener
 * addresses each of its pipes. A peer that is neither our user nor root is
 * refused before it can send. Callbacks come from the loop, never from nng's
 * threads.
 */
#pragma once

#include <sys/types.h>

#include "proto/frame.h"

/* nng drops what goes beyond 64 unsent messages on a pipe, so callers must stay well below. */
#define WIRE_WINDOW 16

struct wire;

struct wire_handlers {
	void (*opened)(void *arg, uint32_t pipe);
	void (*closed)(void *arg, uint32_t pipe);
	void (*received)(void *arg, uint32_t pipe, const void *data, size_t size);
};

/* Before the first wire is opened: see ipc_trust(). */
void wire_trust(uid_t uid);

/* Listen on a socket file, or dial it for ever. NULL on failure. A wire lasts as long as the process. */
struct wire *wire_open(const char *path, bool listen, const struct wire_handlers *handlers, void *arg,
		       struct err *e);

/* 0 if somebody listens on that socket file, else -errno. The listener notices nothing. */
int wire_probe(const char *path);

/* If it cannot be sent, the pipe is closed, so that both sides start afresh. */
void wire_send(struct wire *w, uint32_t pipe, const struct msg *m);

/* The peer's pid; 0 if it is outside our pid namespace, and -1 if the pipe has closed. */
int wire_peer_pid(uint32_t pipe);
