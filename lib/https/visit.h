/*
 * visit.h - one HTTP request, from when it has been read until it is answered
 *
 * Whoever has a visit must end it exactly once: by visit_reply(), visit_refuse(),
 * visit_end(), visit_abort() or visit_upgrade(). It is freed by that. If the caller
 * goes first, the hook of visit_on_gone() runs instead, and the visit is freed after
 * it. No hook is ever called from within one of these functions.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"
#include "https/tunnel.h"

struct visit;

/* A route sees only "GET", and those that it asks for. */
const char *visit_method(const struct visit *v);

/* A segment of the path, decoded: 0 is "exec" in /exec/a/b/c. NULL beyond the last. */
const char *visit_segment(const struct visit *v, size_t index);
size_t visit_segment_count(const struct visit *v);

/* A query parameter, decoded: its first value or NULL; and all, as a borrowed array or NULL. */
const char *visit_parameter(const struct visit *v, const char *name);
json *visit_parameters(const struct visit *v, const char *name);

/* A request header's first value, or NULL. */
const char *visit_header(const struct visit *v, const char *name);
/* The items of a header that may be repeated or separated by commas, trimmed; a new array. */
json *visit_header_items(const struct visit *v, const char *name);

/* Move the body to a file in memory. Returns its descriptor, at offset 0, or -errno. */
int visit_body_file(struct visit *v);

/* Only to poll: until the answer begins nothing reads from it, so a caller who leaves goes unnoticed. */
int visit_socket(const struct visit *v);

/* Needed by whoever keeps the visit beyond the call that handed it over. Replaces an earlier hook. */
void visit_on_gone(struct visit *v, loop_fn *fn, void *arg);

/* A header of the answer. It may be repeated. */
void visit_add_header(struct visit *v, const char *name, const char *value);

void visit_reply(struct visit *v, int code, const char *content_type, const char *body, size_t len);
/* With one line of plain text, which kubectl shows. After visit_begin(), this is visit_abort(). */
void visit_refuse(struct visit *v, int code, const char *format, ...) PRINTF(3, 4);

/*
 * Answer 200 with a body of any length. The head is sent at once. visit_write() always takes all:
 * write only while there is room. Once there is none, on_room follows, with the arg of visit_on_gone().
 */
void visit_begin(struct visit *v, const char *content_type, loop_fn *on_room);
void visit_write(struct visit *v, const char *data, size_t len);
bool visit_has_room(const struct visit *v);
void visit_end(struct visit *v);
/* Send what was written, and then break the connection, so that the caller knows that more was due. */
void visit_abort(struct visit *v);

/* Answer 101 with "Connection: Upgrade", "Upgrade: <protocol>" and the headers that were added. */
struct tunnel *visit_upgrade(struct visit *v, const char *protocol, const struct tunnel_handlers *handlers,
			     void *arg);

/* For the server, and for those who decide whom to serve. */

struct evhttp_request;
struct listener;

/* Refuses the request, or hands its visit to its listener's serve() in a later turn of the loop. */
void visit_open(struct evhttp_request *request);

const struct listener *visit_listener(const struct visit *v);
/* NULL for plain HTTP. */
struct ssl_st *visit_session(const struct visit *v);

/* It is authorized, and gets its parameters. False if it is refused, for those or as one too many. */
bool visit_welcome(struct visit *v);
