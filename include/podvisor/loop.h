/*
 * loop.h - the process's one event loop: descriptors, deadlines and signals
 *
 * Callers own the structs; a zeroed one is stopped. Starting one that runs
 * replaces it, and stopping a stopped one does nothing. A callback may start,
 * stop or free anything, its own struct included. Nothing wakes the loop but
 * what was asked for.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/epoll.h>

typedef void loop_fn(void *arg);

struct loop_io {
	loop_fn *fn; /* NULL while stopped */
	void *arg;
	int fd;
	uint32_t ready; /* the events that the running callback is about */
};

/* Call fn while fd has any of events (EPOLLIN, EPOLLOUT). Stop before closing fd. */
void loop_io_start(struct loop_io *io, int fd, uint32_t events, loop_fn *fn, void *arg);
void loop_io_stop(struct loop_io *io);
/* Stop, and close the descriptor if it was running. */
void loop_io_close(struct loop_io *io);

struct loop_timer {
	loop_fn *fn; /* NULL while stopped */
	void *arg;
	int64_t due_ms;
	size_t slot;
};

/* Call fn once: when clock_ms() reaches due_ms, or after delay_ms. Never from within this call. */
void loop_timer_at(struct loop_timer *t, int64_t due_ms, loop_fn *fn, void *arg);
void loop_timer_in(struct loop_timer *t, int64_t delay_ms, loop_fn *fn, void *arg);
void loop_timer_stop(struct loop_timer *t);

static inline bool loop_timer_running(const struct loop_timer *t)
{
	return t->fn;
}
