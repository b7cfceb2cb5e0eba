/*
 * flow.h - copying between a stream of a mux and a descriptor, in bounded memory
 *
 * The owner fills in the first members of a zeroed struct, and keeps the descriptors, which must not
 * block. No handler is called from within one of these functions, and any may stop and free its flow.
 */
#pragma once

#include "gateway/stream/mux.h"

/* Beyond this much for all its inflows, any that has a backlog holds the mux. */
#define FLOW_MAX_BACKLOG (16 << 20)

/* From the caller. What the descriptor no longer wants is dropped. */
struct inflow {
	struct mux *mux;
	size_t most;       /* a larger backlog holds the mux */
	loop_fn *on_ended; /* all was written, after inflow_end() */
	/* Optional: it has held the mux for another second in which the descriptor took nothing. */
	void (*on_stalled)(void *arg, unsigned seconds);
	void *arg;

	int fd;
	bool is_started, is_ending, has_ended, is_dropping, is_holding;
	unsigned stalled_s;
	struct evbuffer *backlog;
	struct loop_io io;
	struct loop_timer ending, stall;
};

/* These two may come before the start. */
void inflow_add(struct inflow *f, const char *data, size_t len);
void inflow_end(struct inflow *f);
/* With -1, all is dropped. */
void inflow_start(struct inflow *f, int fd);
size_t inflow_backlog(const struct inflow *f);
void inflow_stop(struct inflow *f);

/* To the caller. */
struct outflow {
	struct mux *mux;
	uint32_t stream;
	void (*on_ended)(void *arg, int error); /* 0 or -errno. It has stopped. */
	void *arg;

	int fd;
	bool is_running, is_draining;
	uint64_t sent, drain_until;
	struct loop_io io;
	struct loop_timer soon;
	struct mux_waiter waiter;
};

void outflow_start(struct outflow *f, int fd);
/* End when there is nothing more to read at once, or after about `most` more bytes. */
void outflow_drain(struct outflow *f, size_t most);
void outflow_stop(struct outflow *f);
