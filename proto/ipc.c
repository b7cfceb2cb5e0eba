#include "proto/ipc.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "proto/outbox.h"
#include "proto/wire.h"

#define BATCH_BYTES (256 << 10)

struct peer {
	struct wire *wire;
	const struct ipc_handlers *handlers;
	uint32_t pipe; /* 0 while down */
	enum role role;
	char *name;
	int pid;
	void *data;

	struct outbox outbox;
	struct batch {
		unsigned count;
		size_t bytes;
		uint32_t awaited; /* the sequence number that ended it, or 0 while it is open */
		bool flushes;
	} batch;
	unsigned flushes; /* waiting or under way; only the last one answers ipc_flush() */
	loop_fn *on_flushed;
	void *flushed_arg;
};

static struct {
	const char *run_dir, *name;
	enum role role;
	uint32_t sequence;
	struct wire *listener;
	const struct ipc_handlers *listener_handlers;
	struct map callers; /* struct peer by pipe */
	struct peer *dialled[ROLE_COUNT];
} self;

void ipc_init(const char *run_dir, enum role own_role, const char *name)
{
	self.run_dir = run_dir;
	self.role = own_role;
	self.name = name;
}

static void transmit(struct peer *peer, enum msg_type type, const char *key, uint32_t sequence)
{
	struct msg m = { .type = type, .from = self.role, .sequence = sequence, .key = key, .body = "" };
	wire_send(peer->wire, peer->pipe, &m);
}

static void drain(struct peer *peer)
{
	struct batch *batch = &peer->batch;
	while (peer->pipe && !batch->awaited) {
		auto_free struct msg *m = outbox_take(&peer->outbox);
		if (!m)
			return;
		batch->bytes += m->len;
		batch->flushes = m->type == MSG_FLUSH;
		if (++batch->count == WIRE_WINDOW || batch->bytes >= BATCH_BYTES || batch->flushes) {
			self.sequence = self.sequence % UINT32_MAX + 1;
			batch->awaited = m->sequence = self.sequence;
			m->wants_ack = true;
		}
		wire_send(peer->wire, peer->pipe, m);
	}
}

void ipc_send_text(struct peer *peer, enum msg_type type, const char *key, const char *body, size_t len)
{
	static int64_t next_complaint;
	struct msg m = { .type = type, .from = self.role, .key = key, .body = len ? body : "", .len = len };
	struct err e;
	if (frame_check(&m, peer->role, &e) < 0)
		log_error("not sent: %s", e.text);
	else if (outbox_put(&peer->outbox, &m) < 0 && log_is_due(&next_complaint))
		log_warn("dropped %s: too many wait for the %s", msg_name(type), role_name(peer->role));
	drain(peer);
}

void ipc_send(struct peer *peer, enum msg_type type, const char *key, json *body)
{
	const char *text = body ? json_text(body) : "";
	ipc_send_text(peer, type, key, text, strlen(text));
}

void ipc_flush(struct peer *peer, loop_fn *fn, void *arg)
{
	peer->on_flushed = fn;
	peer->flushed_arg = arg;
	peer->flushes++;
	ipc_send(peer, MSG_FLUSH, "", NULL);
}

static void on_ack(struct peer *peer, uint32_t sequence)
{
	if (!sequence || sequence != peer->batch.awaited)
		return;
	peer->flushes -= peer->batch.flushes;
	loop_fn *flushed = peer->flushes ? NULL : TAKE(peer->on_flushed);
	peer->batch = (struct batch){ 0 };
	drain(peer);
	if (flushed)
		flushed(peer->flushed_arg);
}

static void deliver(struct peer *peer, const struct msg *m)
{
	if (m->from != peer->role)
		log_warn("dropped a message: a %s speaks as a %s", role_name(peer->role), role_name(m->from));
	else if (m->type == MSG_ACK)
		on_ack(peer, m->sequence);
	else if (m->type != MSG_HELLO && m->type != MSG_FLUSH && peer->handlers->message)
		peer->handlers->message(peer, m);
	if (m->wants_ack)
		transmit(peer, MSG_ACK, "", m->sequence);
}

static bool decode(const void *data, size_t size, struct msg *m)
{
	struct err e;
	if (frame_decode(data, size, self.role, m, &e) == 0)
		return true;
	log_warn("dropped a message: %s", e.text);
	return false;
}

json *msg_json(const struct msg *m)
{
	struct err e = { "not an object" };
	auto_json json *body = json_parse(m->body, m->len, &e);
	if (json_object_is_type(body, json_type_object))
		return TAKE(body);
	log_warn("dropped a message: %s from a %s: %s", msg_name(m->type), role_name(m->from), e.text);
	return NULL;
}

char *ipc_socket_path(const char *run_dir, enum role role)
{
	return xasprintf("%s/%s.sock", run_dir, role_name(role));
}

/* The listening side. */

static struct pipe_key {
	char text[12];
} pipe_key(uint32_t pipe)
{
	struct pipe_key key;
	snprintf(key.text, sizeof(key.text), "%x", pipe);
	return key;
}

static void caller_opened(void *arg, uint32_t pipe)
{
	/* A caller counts from its HELLO. */
	(void)arg;
	(void)pipe;
}

static void caller_closed(void *arg, uint32_t pipe)
{
	(void)arg;
	struct peer *peer = map_take(&self.callers, pipe_key(pipe).text);
	if (!peer)
		return;
	peer->pipe = 0;
	if (peer->handlers->down)
		peer->handlers->down(peer);
	outbox_clear(&peer->outbox);
	free(peer->name);
	free(peer);
}

static void welcome(uint32_t pipe, const struct msg *hello)
{
	caller_closed(NULL, pipe);
	int pid = wire_peer_pid(pipe);
	if (pid < 0) /* nng may report the end of a pipe before its last messages */
		return;
	struct peer *peer = xcalloc(1, sizeof(*peer));
	*peer = (struct peer){ .wire = self.listener,
			       .handlers = self.listener_handlers,
			       .pipe = pipe,
			       .role = hello->from,
			       .name = xstrdup(hello->key),
			       .pid = pid };
	map_put(&self.callers, pipe_key(pipe).text, peer);
	if (peer->handlers->up)
		peer->handlers->up(peer);
}

static void caller_sent(void *arg, uint32_t pipe, const void *data, size_t size)
{
	(void)arg;
	struct msg m;
	if (!decode(data, size, &m))
		return;
	if (m.type == MSG_HELLO)
		welcome(pipe, &m);
	struct peer *peer = map_get(&self.callers, pipe_key(pipe).text);
	if (peer)
		deliver(peer, &m);
	else
		log_debug("dropped %s, left over from an earlier connection", msg_name(m.type));
}

int ipc_listen(const struct ipc_handlers *handlers, struct err *e)
{
	static const struct wire_handlers on_wire = { caller_opened, caller_closed, caller_sent };
	auto_free char *path = ipc_socket_path(self.run_dir, self.role);
	self.listener_handlers = handlers;
	self.listener = wire_open(path, true, &on_wire, NULL, e);
	return self.listener ? 0 : -EIO;
}

/* The dialling side. */

static void callee_closed(void *arg, uint32_t pipe)
{
	struct peer *peer = arg;
	if (!pipe || peer->pipe != pipe)
		return;
	peer->pipe = 0;
	peer->flushes -= peer->batch.flushes;
	peer->batch = (struct batch){ 0 };
	/* Without those that were under way, the facts that wait would arrive out of order. */
	outbox_drop_facts(&peer->outbox);
	if (peer->handlers->down)
		peer->handlers->down(peer);
}

static void callee_opened(void *arg, uint32_t pipe)
{
	struct peer *peer = arg;
	int pid = wire_peer_pid(pipe);
	if (pid < 0 || peer->pipe == pipe)
		return;
	callee_closed(peer, peer->pipe);
	peer->pipe = pipe;
	peer->pid = pid;
	transmit(peer, MSG_HELLO, self.name, 0);

	/* Hold the outbox back, so that restated facts replace the ones that wait there. */
	peer->batch = (struct batch){ .awaited = UINT32_MAX };
	if (peer->handlers->up)
		peer->handlers->up(peer);
	if (peer->on_flushed) /* it must cover what was just restated */
		ipc_flush(peer, peer->on_flushed, peer->flushed_arg);
	peer->batch.awaited = 0;
	drain(peer);
}

static void callee_sent(void *arg, uint32_t pipe, const void *data, size_t size)
{
	struct peer *peer = arg;
	struct msg m;
	if (peer->pipe == pipe && decode(data, size, &m))
		deliver(peer, &m);
}

struct peer *ipc_dial(enum role role, const struct ipc_handlers *handlers)
{
	static const struct wire_handlers on_wire = { callee_opened, callee_closed, callee_sent };
	auto_free char *path = ipc_socket_path(self.run_dir, role);
	struct peer *peer = self.dialled[role] = xcalloc(1, sizeof(*peer));
	struct err e;
	*peer = (struct peer){ .handlers = handlers, .role = role, .name = xstrdup(role_name(role)) };
	peer->wire = wire_open(path, false, &on_wire, peer, &e);
	if (!peer->wire)
		log_fatal("%s", e.text);
	return peer;
}

int ipc_probe_in(const char *run_dir, enum role role)
{
	auto_free char *path = ipc_socket_path(run_dir, role);
	return wire_probe(path);
}

int ipc_probe(enum role role)
{
	return ipc_probe_in(self.run_dir, role);
}

void ipc_trust(unsigned uid)
{
	wire_trust(uid);
}

bool peer_is_up(const struct peer *peer)
{
	return peer->pipe;
}

enum role peer_role(const struct peer *peer)
{
	return peer->role;
}

const char *peer_name(const struct peer *peer)
{
	return peer->name;
}

int peer_pid(const struct peer *peer)
{
	return peer->pid;
}

void *peer_data(const struct peer *peer)
{
	return peer->data;
}

void peer_set_data(struct peer *peer, void *data)
{
	peer->data = data;
}
