#include "podworker/node.h"

#include <stdio.h>

#include "base/map.h"
#include "podvisor/operator.h"
#include "proto/ipc.h"

static json *info;
static json *claim, *verdict; /* the claim until it is answered */
static struct map wants;      /* the unanswered, by id */
static struct map questions;  /* by id */
static json *eviction;
static unsigned serial;

static void on_up(struct peer *peer)
{
	if (claim)
		ipc_send(peer, MSG_CLAIM, op_uid(), claim);
	map_each(&wants, struct image_want, want)
		ipc_send(peer, MSG_IMAGE_WANT, want->id, want->request);
	map_each(&questions, struct question, question)
		ipc_send(peer, MSG_QUESTION, question->id, question->body);
}

static void on_message(struct peer *peer, const struct msg *m)
{
	(void)peer;
	auto_json json *body = msg_json(m);
	struct image_want *want = m->type == MSG_IMAGE ? map_get(&wants, m->key) : NULL;
	struct question *question = m->type == MSG_RESPONSE ? map_get(&questions, m->key) : NULL;
	if (body && question) {
		json_replace(&question->answer, TAKE(body));
	} else if (body && m->type == MSG_EVICT) {
		json_replace(&eviction, TAKE(body));
	} else if (body && m->type == MSG_NODE_INFO) {
		json_replace(&info, TAKE(body));
	} else if (body && claim && m->type == MSG_VERDICT) {
		json_share(body, "pod", json_key(claim, "pod"));
		json_release(&claim);
		verdict = TAKE(body);
	} else if (want && json_flag(body, "pulling", false)) {
		want->pulling = true;
	} else if (want && body) {
		map_take(&wants, want->id);
		json_release(&want->request);
		want->answer = TAKE(body);
	}
	op_wake(NULL);
}

static void on_down(struct peer *peer)
{
	(void)peer;
	if (map_count(&questions))
		op_wake(NULL);
}

static struct peer *nodeworker(void)
{
	static const struct ipc_handlers handlers = { .up = on_up, .message = on_message, .down = on_down };
	static struct peer *peer;
	if (!peer)
		peer = ipc_dial(ROLE_NODEWORKER, &handlers);
	return peer;
}

bool node_is_up(void)
{
	return peer_is_up(nodeworker());
}

json *node_info(void)
{
	nodeworker();
	return info;
}

json *node_claim(json *pod)
{
	if (claim || verdict)
		return TAKE(verdict);
	claim = json_new_object();
	json_share(claim, "pod", pod);
	if (peer_is_up(nodeworker()))
		ipc_send(nodeworker(), MSG_CLAIM, op_uid(), claim);
	return NULL;
}

json *node_take_eviction(void)
{
	return TAKE(eviction);
}

void node_ask(struct question *question, const char *about, json *body)
{
	node_withdraw(question);
	snprintf(question->id, sizeof(question->id), "%u", ++serial);
	json_put_str(body, "about", about);
	question->body = body;
	map_put(&questions, question->id, question);
	if (peer_is_up(nodeworker()))
		ipc_send(nodeworker(), MSG_QUESTION, question->id, body);
}

void node_withdraw(struct question *question)
{
	if (question->body && map_take(&questions, question->id) && peer_is_up(nodeworker()))
		ipc_send(nodeworker(), MSG_QUESTION, question->id, NULL);
	json_release(&question->body);
	json_release(&question->answer);
}

void node_want_image(struct image_want *want, json *request)
{
	node_forget_image(want);
	snprintf(want->id, sizeof(want->id), "%u", ++serial);
	want->request = request;
	map_put(&wants, want->id, want);
	if (peer_is_up(nodeworker()))
		ipc_send(nodeworker(), MSG_IMAGE_WANT, want->id, want->request);
}

void node_forget_image(struct image_want *want)
{
	if (want->request && map_take(&wants, want->id) && peer_is_up(nodeworker()))
		ipc_send(nodeworker(), MSG_IMAGE_WANT, want->id, NULL);
	json_release(&want->request);
	json_release(&want->answer);
	want->pulling = false;
}
