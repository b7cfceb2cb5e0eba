#include "podworker/node.h"

#include <stdio.h>

#include "base/map.h"
#include "podvisor/operator.h"
#include "proto/ipc.h"

static json *info;
static json *claim, *verdict; /* the claim until it is answered */
static struct map wants;      /* the unanswered, by id */

static void on_up(struct peer *peer)
{
	if (claim)
		ipc_send(peer, MSG_CLAIM, op_uid(), claim);
	map_each(&wants, struct image_want, want)
		ipc_send(peer, MSG_IMAGE_WANT, want->id, want->request);
}

static void on_message(struct peer *peer, const struct msg *m)
{
	(void)peer;
	auto_json json *body = msg_json(m);
	struct image_want *want = m->type == MSG_IMAGE ? map_get(&wants, m->key) : NULL;
	if (body && m->type == MSG_NODE_INFO) {
		json_replace(&info, TAKE(body));
	} else if (body && claim && m->type == MSG_VERDICT) {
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

static struct peer *nodeworker(void)
{
	static const struct ipc_handlers handlers = { .up = on_up, .message = on_message };
	static struct peer *peer;
	if (!peer)
		peer = ipc_dial(ROLE_NODEWORKER, &handlers);
	return peer;
}

json *node_info(void)
{
	nodeworker();
	return info;
}

json *node_claim(json *pod)
{
	if (claim || verdict)
		return verdict;
	claim = json_new_object();
	json_share(claim, "pod", pod);
	if (peer_is_up(nodeworker()))
		ipc_send(nodeworker(), MSG_CLAIM, op_uid(), claim);
	return NULL;
}

void node_want_image(struct image_want *want, json *request)
{
	static unsigned serial;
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
