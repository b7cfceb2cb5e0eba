/*
 * connection.h - a caller's connection, and the limits on it; private to the server
 *
 * libevent reads requests and writes answers, but limits neither the number of
 * connections nor the time that a request takes. A caller is a stranger until one
 * of its requests has been authorized. Strangers get one request, and little
 * time and room; when there are too many the oldest makes way, so that a crowd
 * of them keeps nobody out. Both kinds are fewer if descriptors are scarce, since
 * without one a caller cannot even be refused.
 */
#pragma once

#include <event2/bufferevent.h>
#include <event2/event.h>
#include <event2/http.h>

#include "base/loop.h"
#include "https/listener.h"
#include "podvisor/clock.h"

#define CONNECTION_REQUEST_MS SECONDS(10) /* for the handshake and a whole request */
#define CONNECTION_IDLE_MS SECONDS(100)   /* between requests; Go's clients give up after 90 s */
#define CONNECTION_LINES_MAX 200
#define CONNECTION_SMALL_MAX (64 << 10)

struct connection;

/* For evhttp_set_bevcb(). */
struct bufferevent *connection_new(const struct listener *listener);

/* A request has been read. NULL if its connection is being closed, and frees the request. */
struct connection *connection_begin(struct evhttp_request *request);

/* Hand the request back to libevent: with its whole answer, or the end of one that has begun. */
void connection_answer(struct connection *c, int code);
void connection_end_answer(struct connection *c);

/* fn is called if the connection ends other than by connection_close() or connection_finish(). */
void connection_on_closed(struct connection *c, loop_fn *fn, void *arg);

/* The caller is no stranger any more. Fails if there are too many such. */
bool connection_welcome(struct connection *c);

struct bufferevent *connection_stream(const struct connection *c);
const struct listener *connection_listener(const struct connection *c);
const char *connection_address(const struct connection *c);

/* No more HTTP: the stream's callbacks are the caller's to set. */
struct bufferevent *connection_take_over(struct connection *c);

/* Each ends it, the first after all that was written has arrived. */
void connection_finish(struct connection *c);
void connection_close(struct connection *c);
