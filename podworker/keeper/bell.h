/*
 * bell.h - the keeper's end of the doorbell; see proto/keeper.h
 *
 * There is one worker at most: the latest caller. Pings are answered here.
 */
#pragma once

#include <stdbool.h>

#include "podvisor/mem.h"

struct bell_handlers {
	void (*on_look)(void); /* also for each new worker */
	void (*on_hang_up)(void);
	void (*on_upgrade)(const char *program);
	void (*on_limits)(const char *text);
};

/* Take callers. The handlers are kept. */
void bell_start(const struct bell_handlers *handlers);

/* Accept a caller, if it is root or our own user; else -1. */
int bell_accept(int listener_fd);

/* Have this connection as the worker's. */
void bell_adopt(int fd);

/* The worker's connection, or -1. */
int bell_worker(void);

/* Have the worker look again. */
void bell_ring(void);

/* For a keeper that has taken over the worker's connection, and so missed them. */
void bell_ask_for_limits(void);

/* Log it, and have the worker make an Event of it. A few wait for a worker to come. */
void bell_warn(const char *reason, const char *format, ...) PRINTF(2, 3);
