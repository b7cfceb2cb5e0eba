/*
 * tunnel.h - a connection after its upgrade: bytes in both directions, with back-pressure
 *
 * Its owner ends it exactly once, by tunnel_finish(), unless on_closed
 * comes first. No handler is called after that, nor from within one of these functions.
 * A handler may end the tunnel. One that is idle for settings.stream_idle_ms is closed:
 * it was not paused, nothing came, and tunnel_touch() was not called. A ping counts, as
 * with kubelet, or kubectl would take the closing for a quiet command's success.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct tunnel;

struct tunnel_handlers {
	/*
	 * Returns how much it has taken. Less than len pauses the tunnel: nothing is read, and the
	 * rest is offered again after tunnel_resume(). A paused tunnel notices that the caller has
	 * gone only when a write fails.
	 */
	size_t (*on_data)(void *arg, const char *data, size_t len);
	/* There is room again. */
	void (*on_room)(void *arg);
	/* The caller has gone. The tunnel is freed after this. */
	void (*on_closed)(void *arg);
};

/* Always takes all, so write bulk only while there is room. Writes of one turn of the loop leave together. */
void tunnel_write(struct tunnel *t, const void *data, size_t len);
bool tunnel_has_room(const struct tunnel *t);

/* What was written so far, the 101 included, shares no TLS record with what follows. */
void tunnel_cut(struct tunnel *t);

void tunnel_resume(struct tunnel *t);
void tunnel_touch(struct tunnel *t);

/* Send what was written, shut down writing, and discard what still comes, so that TCP does not reset. */
void tunnel_finish(struct tunnel *t);

/* For visit_upgrade(). */
struct connection;
struct tunnel *tunnel_open(struct connection *c, const struct tunnel_handlers *handlers, void *arg);
