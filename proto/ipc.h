/*
 * ipc.h - connections between podvisor's processes
 *
 * Each role but the worker listens on <run dir>/<role>.sock. Others dial it,
 * and dial again whenever the connection breaks. What was under way then is
 * lost, with the facts that still waited, so on `up` each side states its facts
 * again.
 *
 * Sending never waits: messages go in small batches, each acknowledged before
 * the next, and the rest stay in the peer's outbox (outbox.h). A message that
 * is malformed, or that the table does not allow, is logged and dropped.
 * One far over the size limit is not even read: nng ends that connection.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"
#include "proto/frame.h"

struct peer;

/* Any of them may be NULL. Messages and their texts last only for the call. */
struct ipc_handlers {
	void (*up)(struct peer *peer);
	void (*message)(struct peer *peer, const struct msg *m);
	void (*down)(struct peer *peer); /* a listener's peer is freed after this */
};

/* Say who we are, once, before the rest. `name` is what listeners see as peer_name(). */
void ipc_init(const char *run_dir, enum role own_role, const char *name);

/* Listen as our own role. */
int ipc_listen(const struct ipc_handlers *handlers, struct err *e);

/* Dial a role. The peer lasts for ever, and keeps what is sent while it is down. Exits on failure. */
struct peer *ipc_dial(enum role role, const struct ipc_handlers *handlers);

/* 0 if that role listens now, else -errno. Dialling never says why it has not succeeded yet. */
int ipc_probe(enum role role);
int ipc_probe_in(const char *run_dir, enum role role);

/* Before dialling: take that user as a peer too. Only for a process that does nothing on a peer's word. */
void ipc_trust(unsigned uid);

/* Send a JSON body, which stays the caller's; NULL is the empty body. */
void ipc_send(struct peer *peer, enum msg_type type, const char *key, json *body);
void ipc_send_text(struct peer *peer, enum msg_type type, const char *key, const char *body, size_t len);

/* Call fn, and no earlier one, once a dialled peer has handled all that was sent so far. May never come. */
void ipc_flush(struct peer *peer, loop_fn *fn, void *arg);

/* The body as a new object. If it is none, that is logged and the result is NULL. */
json *msg_json(const struct msg *m);

bool peer_is_up(const struct peer *peer);
enum role peer_role(const struct peer *peer);
const char *peer_name(const struct peer *peer);
int peer_pid(const struct peer *peer);

/* A slot for the listener's own use, NULL at first. */
void *peer_data(const struct peer *peer);
void peer_set_data(struct peer *peer, void *data);

/* Where a role listens, to free. */
char *ipc_socket_path(const char *run_dir, enum role role);
