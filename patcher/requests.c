#include "patcher/requests.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "patcher/caller.h"
#include "patcher/copies.h"
#include "patcher/sender.h"

#define CALLER_WINDOW 32

struct pending {
	struct peer *peer;
	char *id;
	json *message;
	struct sending sending;
};

static void pending_free(struct pending *p)
{
	if (!p)
		return;
	struct caller *caller = peer_data(p->peer);
	map_take(&caller->requests, p->id);
	map_take(&caller->waiting, p->id);
	sender_cancel(&p->sending);
	json_release(&p->message);
	free(p->id);
	free(p);
}

static void fill_window(struct caller *caller)
{
	while (map_count(&caller->waiting) &&
	       map_count(&caller->requests) - map_count(&caller->waiting) < CALLER_WINDOW) {
		struct pending *p = map_first(&caller->waiting);
		map_take(&caller->waiting, p->id);
		sender_ask(&p->sending, 0);
	}
}

static void send_error(struct peer *peer, const char *id, int code, const char *error)
{
	auto_json json *answer = json_new_object();
	json_put_int(answer, "code", code);
	json_put_str(answer, "error", error);
	ipc_send(peer, MSG_REPLY, id, answer);
}

static void send_body(const struct pending *p, const struct rest_reply *reply)
{
	auto_json json *answer = json_new_object();
	json_put_int(answer, "code", reply->code);
	json *body = json_put(answer, "body",
			      reply->len ? copies_read(reply->body, reply->len) : json_new_object());
	if (!body)
		send_error(p->peer, p->id, 0, "the reply is not JSON");
	else if (strlen(json_text(answer)) > IPC_BODY_MAX)
		send_error(p->peer, p->id, 0, "the reply is too large");
	else
		ipc_send(p->peer, MSG_REPLY, p->id, answer);
}

static void on_reply(void *arg, const struct rest_reply *reply)
{
	struct pending *p = arg;
	/* A success that was cut short is no answer. */
	if (reply->error)
		send_error(p->peer, p->id, reply->code < 300 ? 0 : reply->code, reply->error);
	else
		send_body(p, reply);
	struct caller *caller = peer_data(p->peer);
	pending_free(p);
	fill_window(caller);
}

static void compose(void *arg, struct outgoing *out)
{
	const struct pending *p = arg;
	*out = (struct outgoing){ .method = json_str(p->message, "method"),
				  .content_type = json_str(p->message, "contentType"),
				  .path = xstrdup(json_str(p->message, "path")),
				  .body = json_object_get(json_key(p->message, "body")) };
}

static bool is_well_formed(json *message)
{
	const char *type = json_str(message, "contentType");
	return text_consists_of(json_str(message, "method"), "ABCDEFGHIJKLMNOPQRSTUVWXYZ") &&
	       rest_path_is_valid(json_str(message, "path")) &&
	       (!type || text_consists_of(type, "abcdefghijklmnopqrstuvwxyz0123456789/+-."));
}

void requests_refuse(struct peer *peer, const struct msg *m, const char *error)
{
	send_error(peer, m->key, 0, error);
}

void requests_on_message(struct peer *peer, const struct msg *m)
{
	struct caller *caller = peer_data(peer);
	pending_free(map_get(&caller->requests, m->key));
	fill_window(caller);
	auto_json json *message = msg_json(m);
	if (!is_well_formed(message)) {
		requests_refuse(peer, m, "the request has no valid method, path or content type");
		return;
	}
	struct pending *p = xcalloc(1, sizeof(*p));
	*p = (struct pending){ .peer = peer,
			       .id = xstrdup(m->key),
			       .message = TAKE(message),
			       .sending = { .compose = compose, .on_reply = on_reply, .arg = p } };
	p->sending.line = json_str_is(p->message, "method", "GET") ? LINE_READS : LINE_WRITES;
	map_put(&caller->requests, p->id, p);
	map_put(&caller->waiting, p->id, p);
	fill_window(caller);
}

void requests_on_down(const struct peer *peer)
{
	struct caller *caller = peer_data(peer);
	map_each(&caller->requests, struct pending, p)
		pending_free(p);
}
