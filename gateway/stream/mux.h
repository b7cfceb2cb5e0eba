/*
 * mux.h - numbered streams over a tunnel, whichever protocol carries them
 *
 * Neither protocol has flow control. So output is written only while the tunnel has room, and input
 * that cannot be passed on holds the whole tunnel: flow.h does both for descriptors.
 * No handler is called from within one of these functions, and any may close the mux.
 */
#pragma once

#include <sys/queue.h>

#include "gateway/stream/handshake.h"

struct mux;

struct mux_handlers {
	/* SAID_OPEN, which wants SAID_OPEN or SAID_RESET in return; SAID_DATA, SAID_END or SAID_RESET. */
	void (*on_said)(void *arg, const struct said *what);
	/* The caller has broken the protocol. Write any last words, and close the mux. */
	void (*on_fault)(void *arg, const char *why);
	/*
	 * The caller has gone; `is_cut` if some of what it sent was never read. From now on there
	 * is no room, and what is written is dropped. The mux must still be closed.
	 */
	void (*on_gone)(void *arg, bool is_cut);
};

/* How long input is still passed on after its caller has gone. */
#define MUX_LINGER_MS 5000

/* Answers the visit, after handshake_agree(). */
struct mux *mux_open(struct visit *v, const struct stream_protocol *protocol,
		     const struct mux_handlers *handlers, void *arg);

/* Says goodbye after what was written. Nothing may hold it or wait for it any more. */
void mux_close(struct mux *m);

/* SAID_OPEN, SAID_END or SAID_RESET. */
void mux_say(struct mux *m, enum said_kind kind, uint32_t stream);
void mux_write(struct mux *m, uint32_t stream, const void *data, size_t len);

struct mux_waiter {
	LIST_ENTRY(mux_waiter) entry;
	loop_fn *fn; /* NULL while it does not wait */
	void *arg;
};

bool mux_has_room(const struct mux *m);
/* Call fn once when there is room again. It must not close the mux. */
void mux_wait(struct mux *m, struct mux_waiter *w, loop_fn *fn, void *arg);
void mux_stop_waiting(struct mux_waiter *w);

/* Nothing more is read, but for the rest of 64 KiB, until each hold is released. */
void mux_hold(struct mux *m);
void mux_release(struct mux *m);

/* Count bytes that were read and wait to be passed on, or with a negative number no longer do. Returns the
 * sum. */
size_t mux_count_backlog(struct mux *m, ssize_t change);
