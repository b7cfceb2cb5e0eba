#include "gateway/stream/forward.h"

#include <endian.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/text.h"
#include "gateway/stream/dial.h"
#include "gateway/stream/flow.h"
#include "podvisor/clock.h"
#include "proto/layout.h"

#define MAX_LINKS 1024
#define MAX_PORTS 128
#define MAX_REQUEST_ID 64
#define INPUT_BACKLOG (4 << 20)
#define PAIR_PATIENCE_MS SECONDS(30)
/* How long a pod that reads nothing may hold the tunnel: with other connections, and with none yet. */
#define STALL_S 5
#define LONE_STALL_S 30
/* kubectl says the same for a client that half-closes and for one that has gone, so that state must end. */
#define HALF_CLOSED_SILENCE_MS SECONDS(30)
#define HALF_CLOSED_MS SECONDS(600)
#define NO_STREAM UINT32_MAX

static const struct stream_protocol protocols[] = {
	{ "portforward.k8s.io", .version = 1 },
	{ "v4.channel.k8s.io", 4, true, WEBSOCKET_BINARY },
	{ "v4.base64.channel.k8s.io", 4, true, WEBSOCKET_BASE64 },
	{ "", 1, true, WEBSOCKET_BINARY },
	{ 0 },
};

/* One connection. */
struct link {
	LIST_ENTRY(link) entry;
	struct forward *forward;
	char *request; /* until both streams have come */
	uint32_t data, error;
	struct dial dial;
	int reading, writing; /* the socket, twice: each flow polls its own */
	struct inflow in;
	struct outflow out;
	bool in_is_over, out_is_over;
	int64_t half_closed_ms;
	uint64_t sent_before; /* the last look at a half-closed one */
	struct loop_timer deadline;
};

struct forward {
	struct mux *mux;
	bool is_websocket, is_gone;
	char *pod, *directory, *namespace;
	LIST_HEAD(, link) links;
	size_t count;
	struct loop_timer deadline;
};

static void link_free(struct link *l)
{
	/* The pod must not take a part of its input for the whole. */
	if (l->writing >= 0 && inflow_backlog(&l->in))
		setsockopt(l->writing, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 0 },
			   sizeof(struct linger));
	loop_timer_stop(&l->deadline);
	dial_stop(&l->dial);
	inflow_stop(&l->in);
	outflow_stop(&l->out);
	close_if_open(&l->reading);
	close_if_open(&l->writing);
	LIST_REMOVE(l, entry);
	l->forward->count--;
	free(l->request);
	free(l);
}

static void forward_free(void *arg)
{
	struct forward *f = arg;
	while (f->count)
		link_free(LIST_FIRST(&f->links));
	loop_timer_stop(&f->deadline);
	mux_close(f->mux);
	free(f->pod);
	free(f->directory);
	free(f->namespace);
	free(f);
}

/* Also for kubectl's sake: it keeps its own connection open until the error stream ends. */
static void end_output(struct link *l, enum said_kind how)
{
	if (l->data != NO_STREAM && (!l->out_is_over || how == SAID_RESET))
		mux_say(l->forward->mux, how, l->data);
	if (l->error != NO_STREAM && !l->out_is_over)
		mux_say(l->forward->mux, SAID_END, l->error);
	l->out_is_over = true;
}

static void link_end(struct link *l, enum said_kind how)
{
	struct forward *f = l->forward;
	end_output(l, how);
	link_free(l);
	if (!f->count && (f->is_websocket || f->is_gone))
		loop_timer_in(&f->deadline, 0, forward_free, f);
}

static void link_fail(struct link *l, const char *why)
{
	auto_free char *text =
		xasprintf("error forwarding port %u to pod %s: %s", l->dial.port, l->forward->pod, why);
	if (l->error != NO_STREAM)
		mux_write(l->forward->mux, l->error, text, strlen(text));
	link_end(l, SAID_END);
}

/* Any text makes kubectl drop all its connections, while WebSocket has no other way to end one. */
static void link_break(struct link *l, const char *why)
{
	if (l->forward->is_websocket)
		link_fail(l, why);
	else
		link_end(l, SAID_RESET);
}

static void look_at_half_closed(void *arg)
{
	struct link *l = arg;
	bool is_silent = l->out.sent == l->sent_before && mux_has_room(l->forward->mux);
	l->sent_before = l->out.sent;
	if (is_silent || clock_ms() - l->half_closed_ms >= HALF_CLOSED_MS)
		link_end(l, SAID_RESET);
	else
		loop_timer_in(&l->deadline, HALF_CLOSED_SILENCE_MS, look_at_half_closed, l);
}

static void on_input_ended(void *arg)
{
	struct link *l = arg;
	l->in_is_over = true;
	if (l->out_is_over || l->forward->is_gone) {
		link_end(l, SAID_END);
		return;
	}
	shutdown(l->writing, SHUT_WR);
	l->half_closed_ms = clock_ms();
	l->sent_before = l->out.sent;
	loop_timer_in(&l->deadline, HALF_CLOSED_SILENCE_MS, look_at_half_closed, l);
}

static void on_output_ended(void *arg, int error)
{
	struct link *l = arg;
	if (error) {
		link_break(l, strerror(-error));
	} else if (l->in_is_over) {
		link_end(l, SAID_END);
	} else {
		end_output(l, SAID_END);
		/* Its caller learns of an end only from that of the whole connection. */
		if (l->forward->is_websocket)
			inflow_end(&l->in);
	}
}

static void on_stalled(void *arg, unsigned seconds)
{
	struct link *l = arg;
	const struct forward *f = l->forward;
	if (f->count > 1 ? seconds >= STALL_S : !f->is_websocket && seconds >= LONE_STALL_S)
		link_break(l, "the pod does not read, and holds up other connections");
}

static void on_dialed(void *arg, int fd, const char *error)
{
	struct link *l = arg;
	l->reading = fd;
	l->writing = fd < 0 ? -1 : fcntl(fd, F_DUPFD_CLOEXEC, 0);
	if (l->writing < 0) {
		link_fail(l, fd < 0 ? error : strerror(errno));
		return;
	}
	l->out.stream = l->data;
	inflow_start(&l->in, l->writing);
	outflow_start(&l->out, l->reading);
}

static void link_dial(struct link *l)
{
	struct err e;
	str_set(&l->request, NULL);
	loop_timer_stop(&l->deadline);
	/* The host's network outlasts its pods, but the way into it must not. */
	if (!file_exists(AT_FDCWD, l->forward->directory))
		link_fail(l, "the pod is gone");
	else if (dial_start(&l->dial, &e) < 0)
		link_fail(l, e.text);
}

static struct link *link_new(struct forward *f)
{
	struct link *l = xcalloc(1, sizeof(*l));
	*l = (struct link){
		.forward = f, .data = NO_STREAM, .error = NO_STREAM, .reading = -1, .writing = -1
	};
	l->dial = (struct dial){ .namespace = f->namespace, .on_done = on_dialed, .arg = l };
	l->in = (struct inflow){ f->mux, INPUT_BACKLOG, on_input_ended, on_stalled, .arg = l };
	l->out = (struct outflow){ .mux = f->mux, .on_ended = on_output_ended, .arg = l };
	LIST_INSERT_HEAD(&f->links, l, entry);
	f->count++;
	return l;
}

/* 0 if it is none. */
static uint16_t port_from(const char *text)
{
	int64_t port;
	return text_to_int(text, &port) == 0 && port > 0 && port <= UINT16_MAX ? port : 0;
}

static void on_pair_late(void *arg)
{
	link_fail(arg, "timed out waiting for the client to create its streams");
}

/* The pair that a stream belongs to, made if need be; NULL if there are too many. */
static struct link *pair_for(struct forward *f, const struct said *what, bool is_data)
{
	/* A client that does not number its requests opens the two streams in a row. */
	auto_free char *request =
		*what->request ? xstrdup(what->request) : xasprintf("%u", what->stream - (is_data ? 2 : 0));
	struct link *l;
	LIST_FOREACH(l, &f->links, entry)
	if (text_equal(l->request, request))
		return l;
	if (f->count >= MAX_LINKS || strlen(request) > MAX_REQUEST_ID)
		return NULL;
	l = link_new(f);
	l->request = TAKE(request);
	loop_timer_in(&l->deadline, PAIR_PATIENCE_MS, on_pair_late, l);
	return l;
}

static void on_open(struct forward *f, const struct said *what)
{
	bool is_data = text_equal(what->type, "data");
	uint16_t port = port_from(what->port);
	struct link *l =
		port && (is_data || text_equal(what->type, "error")) ? pair_for(f, what, is_data) : NULL;
	uint32_t *stream = !l ? NULL : is_data ? &l->data : &l->error;
	if (!stream || *stream != NO_STREAM) {
		mux_say(f->mux, SAID_RESET, what->stream);
		return;
	}
	*stream = what->stream;
	mux_say(f->mux, SAID_OPEN, what->stream);
	if (is_data || !l->dial.port)
		l->dial.port = port;
	if (l->data != NO_STREAM && l->error != NO_STREAM)
		link_dial(l);
}

static void on_said(void *arg, const struct said *what)
{
	struct forward *f = arg;
	if (what->kind == SAID_OPEN) {
		on_open(f, what);
		return;
	}
	struct link *l = LIST_FIRST(&f->links);
	while (l && l->data != what->stream)
		l = LIST_NEXT(l, entry);
	if (l && what->kind == SAID_DATA) {
		inflow_add(&l->in, what->data, what->len);
	} else if (l && what->kind == SAID_END) {
		inflow_end(&l->in);
	} else if (l) {
		l->data = NO_STREAM;
		link_end(l, SAID_END);
	}
}

static void on_fault(void *arg, const char *why)
{
	(void)why;
	forward_free(arg);
}

/* What a client sent before it hung up is still delivered. */
static void on_gone(void *arg, bool is_cut)
{
	struct forward *f = arg;
	f->is_gone = true;
	for (struct link *l = LIST_FIRST(&f->links), *next; l; l = next) {
		next = LIST_NEXT(l, entry);
		if (is_cut || !inflow_backlog(&l->in))
			link_free(l);
		else
			inflow_end(&l->in);
	}
	loop_timer_in(&f->deadline, f->count ? MUX_LINGER_MS : 0, forward_free, f);
}

/* The ports of ?port=1,2&port=3. Returns how many, or -EINVAL. */
static int read_ports(const struct visit *v, uint16_t *ports, int most, struct err *e)
{
	int count = 0;
	json_each(visit_parameters(v, "port"), value) {
		auto_free char *list = xstrdup(json_str_or(value, "", ""));
		for (char *rest = list; rest; count++) {
			if (count == most)
				return err_msg(e, -EINVAL, "at most %d ports can be forwarded at once", most);
			if (!(ports[count] = port_from(strsep(&rest, ","))))
				return err_msg(e, -EINVAL, "a port must be a number from 1 to 65535");
		}
	}
	return count ? count : err_msg(e, -EINVAL, "query parameter \"port\" is required");
}

/* Port i has the streams 2i and 2i + 1, and each starts with the port's number. */
static void open_ports(struct forward *f, const uint16_t *ports, int count)
{
	struct link *links[MAX_PORTS];
	for (int i = 0; i < count; i++) {
		struct link *l = links[i] = link_new(f);
		l->dial.port = ports[i];
		l->data = 2 * i;
		l->error = 2 * i + 1;
		mux_write(f->mux, l->data, &(uint16_t){ htole16(ports[i]) }, 2);
		mux_write(f->mux, l->error, &(uint16_t){ htole16(ports[i]) }, 2);
	}
	for (int i = 0; i < count; i++)
		link_dial(links[i]);
}

void forward_serve(struct visit *v, json *sighting, void *arg)
{
	(void)arg;
	static const struct mux_handlers handlers = { on_said, on_fault, on_gone };
	const char *uid = json_str(sighting, "pod.metadata.uid");
	const char *namespace = json_str(sighting, "detail.networkNamespace");
	bool uses_hosts = json_flag(sighting, "detail.onHostNetwork", false);
	if (!text_is_name(uid) || (!namespace && !uses_hosts)) {
		visit_refuse(v, 400, "pod \"%s\" is not running", visit_segment(v, 2));
		return;
	}
	const struct stream_protocol *protocol = handshake_agree(v, protocols);
	if (!protocol)
		return;
	struct err e;
	uint16_t ports[MAX_PORTS];
	int most = protocol->dialect == WEBSOCKET_BASE64 ? WEBSOCKET_BASE64_STREAMS / 2 : MAX_PORTS;
	int count = protocol->is_websocket ? read_ports(v, ports, most, &e) : 0;
	if (count < 0) {
		visit_refuse(v, 400, "%s", e.text);
		return;
	}

	struct forward *f = xcalloc(1, sizeof(*f));
	f->is_websocket = protocol->is_websocket;
	f->pod = xasprintf("%s/%s", visit_segment(v, 1), visit_segment(v, 2));
	f->directory = layout_run_dir(uid);
	str_set(&f->namespace, namespace);
	f->mux = mux_open(v, protocol, &handlers, f);
	open_ports(f, ports, count);
}
