#include "gateway/stream/remote.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "gateway/stream/flow.h"
#include "gateway/stream/resize.h"
#include "gateway/stream/verdict.h"
#include "podvisor/clock.h"
#include "proto/console.h"

#define START_PATIENCE_MS SECONDS(30)
#define INPUT_BACKLOG (256 * 1024)
#define NO_STREAM UINT32_MAX

enum { FIRST_WITH_RESIZE = 3, FIRST_WITH_STATUS = 4 };

static const struct stream_protocol protocols[] = {
	{ "v4.channel.k8s.io", .version = 4 },
	{ "v3.channel.k8s.io", .version = 3 },
	{ "v2.channel.k8s.io", .version = 2 },
	{ "channel.k8s.io", .version = 1 },
	{ "v5.channel.k8s.io", 5, true, WEBSOCKET_CLOSING },
	{ "v4.channel.k8s.io", 4, true, WEBSOCKET_BINARY },
	{ "v4.base64.channel.k8s.io", 4, true, WEBSOCKET_BASE64 },
	{ "channel.k8s.io", 1, true, WEBSOCKET_BINARY },
	{ "base64.channel.k8s.io", 1, true, WEBSOCKET_BASE64 },
	{ "", 1, true, WEBSOCKET_BINARY },
	{ 0 },
};

/* In the order of their WebSocket channels. */
enum part { STDIN, STDOUT, STDERR, VERDICT, RESIZE, PARTS };
static const char *const part_types[PARTS] = { "stdin", "stdout", "stderr", "error", "resize" };

struct remote {
	const struct stream_protocol *protocol;
	struct mux *mux;
	json *sighting; /* until the console is open */
	struct sighted container;
	struct console_wish wish;
	struct console *console;

	bool is_awaited[PARTS];
	uint32_t streams[PARTS];
	struct inflow in;
	struct outflow out, err;
	struct resizes sizes;

	size_t verdict_sent;
	char *verdict; /* once the console has ended */
	bool has_had_input, is_gone;
	struct loop_timer deadline;
};

static void remote_free(void *arg)
{
	struct remote *r = arg;
	loop_timer_stop(&r->deadline);
	inflow_stop(&r->in);
	outflow_stop(&r->out);
	outflow_stop(&r->err);
	if (r->console)
		console_close(r->console);
	mux_close(r->mux);
	json_release(&r->sighting);
	json_release(&r->wish.command);
	free(r->verdict);
	free(r);
}

static void judge(struct remote *r, int code, const char *error)
{
	free(r->verdict);
	r->verdict = verdict_text(r->protocol->version >= FIRST_WITH_STATUS, r->wish.command, code, error);
}

static void finish(struct remote *r)
{
	const char *rest = r->verdict + r->verdict_sent;
	if (*rest && r->streams[VERDICT] != NO_STREAM)
		mux_write(r->mux, r->streams[VERDICT], rest, strlen(rest));
	for (enum part part = 0; part < PARTS; part++)
		if (r->streams[part] != NO_STREAM)
			mux_say(r->mux, SAID_END, r->streams[part]);
	remote_free(r);
}

static void fail(void *arg, const char *why)
{
	judge(arg, -1, why);
	finish(arg);
}

static void on_output_ended(void *arg, int error)
{
	(void)error; /* that is how a terminal ends */
	struct remote *r = arg;
	if (r->verdict && !r->out.is_running && !r->err.is_running)
		finish(r);
}

static void on_input_ended(void *arg)
{
	const struct remote *r = arg;
	console_close_input(r->console);
}

static void on_ready(void *arg, int in, int out, int err)
{
	struct remote *r = arg;
	r->out.stream = r->streams[STDOUT];
	r->err.stream = r->streams[STDERR];
	inflow_start(&r->in, in);
	if (r->is_gone)
		loop_timer_in(&r->deadline, MUX_LINGER_MS, remote_free, r);
	if (out >= 0 && r->wish.out)
		outflow_start(&r->out, out);
	if (err >= 0 && r->wish.err)
		outflow_start(&r->err, err);
}

static void on_end(void *arg, int code, const char *error)
{
	struct remote *r = arg;
	if (r->is_gone) {
		remote_free(r);
		return;
	}
	judge(r, code, error);
	inflow_stop(&r->in);
	outflow_drain(&r->out, CONSOLE_REST_MAX);
	outflow_drain(&r->err, CONSOLE_REST_MAX);
	on_output_ended(r, 0);
}

static void start(struct remote *r)
{
	static const struct console_handlers handlers = { on_ready, on_end };
	struct err e;
	loop_timer_stop(&r->deadline);
	r->console = console_open(r->sighting, &r->container, &r->wish, &handlers, r, &e);
	json_release(&r->sighting);
	if (!r->console) {
		fail(r, e.text);
		return;
	}
	if (r->sizes.width || r->sizes.height)
		console_resize(r->console, r->sizes.width, r->sizes.height);
	/*
	 * SPDY clients take an empty verdict for success, also from a connection that breaks, and
	 * half a Status for an error. WebSocket clients want it in one message, and notice a break.
	 */
	if (!r->protocol->is_websocket && r->protocol->version >= FIRST_WITH_STATUS) {
		r->verdict_sent = strlen(VERDICT_START);
		mux_write(r->mux, r->streams[VERDICT], VERDICT_START, r->verdict_sent);
	}
}

static void on_open(struct remote *r, const struct said *what)
{
	bool is_accepted = false, is_last = true;
	for (enum part part = 0; part < PARTS; part++) {
		if (r->is_awaited[part] && text_equal(what->type, part_types[part])) {
			r->is_awaited[part] = false;
			r->streams[part] = what->stream;
			is_accepted = true;
		}
		is_last &= !r->is_awaited[part];
	}
	mux_say(r->mux, is_accepted ? SAID_OPEN : SAID_RESET, what->stream);
	if (is_accepted && is_last)
		start(r);
}

/* Clients that cannot end their input send it and hang up. The command must still get it, and time to use it.
 */
static void on_gone(void *arg, bool is_cut)
{
	struct remote *r = arg;
	bool feeds_command = r->has_had_input && r->wish.command && !r->wish.tty;
	if (is_cut || !r->console || r->verdict || (!feeds_command && !inflow_backlog(&r->in))) {
		remote_free(r);
	} else if (!TAKE_LEAVING(r->is_gone, true)) {
		inflow_end(&r->in);
		loop_timer_in(&r->deadline, r->in.is_started ? MUX_LINGER_MS : START_PATIENCE_MS, remote_free,
			      r);
	}
}

static void on_said(void *arg, const struct said *what)
{
	struct remote *r = arg;
	enum part part = 0;
	while (part < PARTS && r->streams[part] != what->stream)
		part++;
	if (what->kind == SAID_OPEN) {
		on_open(r, what);
	} else if (part == STDIN && what->kind == SAID_DATA) {
		r->has_had_input = true;
		inflow_add(&r->in, what->data, what->len);
	} else if (part == STDIN) {
		inflow_end(&r->in);
	} else if (part == RESIZE) {
		if (resize_read(&r->sizes, what->data, what->len) && r->console)
			console_resize(r->console, r->sizes.width, r->sizes.height);
	} else if (part < PARTS && what->kind == SAID_RESET) {
		on_gone(r, false);
	}
}

static void on_streams_late(void *arg)
{
	fail(arg, "timed out waiting for the client to create its streams");
}

static void await_streams(struct remote *r)
{
	bool is_websocket = r->protocol->is_websocket;
	bool resizes = r->wish.tty && r->protocol->version >= FIRST_WITH_RESIZE;
	const bool is_wanted[PARTS] = { r->wish.in, r->wish.out, r->wish.err, true, resizes || is_websocket };
	for (enum part part = 0; part < PARTS; part++) {
		r->is_awaited[part] = is_wanted[part] && !is_websocket;
		r->streams[part] = is_wanted[part] && is_websocket ? part : NO_STREAM;
	}
	if (!is_websocket) {
		loop_timer_in(&r->deadline, START_PATIENCE_MS, on_streams_late, r);
		return;
	}
	/* An empty message tells the client that the connection stands. */
	mux_write(r->mux, r->wish.out ? STDOUT : r->wish.err ? STDERR : VERDICT, "", 0);
	start(r);
}

static bool is_asked_for(const struct visit *v, const char *name)
{
	return text_equal(visit_parameter(v, name), "1");
}

static int read_wish(const struct visit *v, bool runs_command, struct console_wish *wish, struct err *e)
{
	*wish = (struct console_wish){ .command = runs_command ? visit_parameters(v, "command") : NULL,
				       .in = is_asked_for(v, "input"),
				       .out = is_asked_for(v, "output"),
				       .tty = is_asked_for(v, "tty") };
	wish->err = is_asked_for(v, "error") && !wish->tty;
	if (!wish->in && !wish->out && !wish->err)
		return err_msg(e, -EINVAL, "you must specify at least 1 of stdin, stdout, stderr");
	if (runs_command && !json_count(wish->command))
		return err_msg(e, -EINVAL, "you must specify a command");
	return 0;
}

static void serve(struct visit *v, json *sighting, bool runs_command)
{
	static const struct mux_handlers handlers = { on_said, fail, on_gone };
	struct console_wish wish;
	struct sighted container;
	struct err e;
	int result = read_wish(v, runs_command, &wish, &e);
	if (result == 0)
		result =
			sighting_find(sighting, visit_segment(v, visit_segment_count(v) - 1), &container, &e);
	if (result < 0 || !sighting_running_id(sighting, &container, &e)) {
		visit_refuse(v, result == -ENOENT ? 404 : 400, "%s", e.text);
		return;
	}
	const struct stream_protocol *protocol = handshake_agree(v, protocols);
	if (!protocol)
		return;

	struct remote *r = xcalloc(1, sizeof(*r));
	*r = (struct remote){ .protocol = protocol, .container = container, .wish = wish };
	r->sighting = json_object_get(sighting);
	json_object_get(r->wish.command);
	r->mux = mux_open(v, protocol, &handlers, r);
	r->in = (struct inflow){ .mux = r->mux, .most = INPUT_BACKLOG, .on_ended = on_input_ended, .arg = r };
	r->out = r->err = (struct outflow){ .mux = r->mux, .on_ended = on_output_ended, .arg = r };
	await_streams(r);
}

void remote_exec(struct visit *v, json *sighting, void *arg)
{
	(void)arg;
	serve(v, sighting, true);
}

void remote_attach(struct visit *v, json *sighting, void *arg)
{
	(void)arg;
	serve(v, sighting, false);
}
