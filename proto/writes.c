#include "proto/writes.h"

#include <stdio.h>
#include <string.h>

#include "base/map.h"
#include "base/text.h"
#include "proto/ipc.h"
#include "proto/settings.h"

static struct {
	struct peer *patcher;
	char *uid, *path, *query;
	const char *controller;
	bool status_in_place;
	loop_fn *on_progress;
	void *arg;

	char *status; /* as text */
	int64_t serial, landed_serial;
	json *warning;
	bool deleting, deleted;
	char *node_name, *node_uid;
	struct map requests; /* by id */
} self;

static void send_status(void)
{
	auto_json json *head = json_new_object();
	json_put_str(head, "path", self.path);
	json_put_str(head, "query", self.query);
	json_put_int(head, "serial", self.serial);
	json_put_str(head, "controller", self.controller);
	if (self.status_in_place)
		json_put_bool(head, "inPlace", true);
	const char *text = json_text(head);
	auto_free char *body = xasprintf("%.*s,\"status\":%s}", (int)strlen(text) - 1, text, self.status);
	ipc_send_text(self.patcher, MSG_STATUS, self.uid, body, strlen(body));
}

static void send_field(enum msg_type type, const char *key, const char *field, const char *value)
{
	auto_json json *body = json_new_object();
	json_put_str(body, field, value);
	ipc_send(self.patcher, type, key, body);
}

static void send_delete(void)
{
	auto_json json *body = json_new_object();
	json_put_str(body, "path", self.path);
	json_put_str(body, "query", self.query);
	ipc_send(self.patcher, MSG_DELETE, self.uid, body);
}

static void on_up(struct peer *peer)
{
	if (self.node_uid)
		send_field(MSG_LEASE, self.node_name, "nodeUid", self.node_uid);
	if (self.status && !self.deleted)
		send_status();
	if (self.deleting && !self.deleted)
		send_delete();
	map_each(&self.requests, struct request, request)
		ipc_send(peer, MSG_REQUEST, request->id, request->message);
}

static void on_reply(const struct msg *m)
{
	auto_json json *reply = msg_json(m);
	struct request *request = reply ? map_get(&self.requests, m->key) : NULL;
	if (!request)
		return;
	request_cancel(request);
	request->on_reply(request->arg, (int)json_int(reply, "code", 0), json_key(reply, "body"),
			  json_str(reply, "error"));
}

static void on_message(struct peer *peer, const struct msg *m)
{
	(void)peer;
	if (m->type == MSG_REPLY) {
		on_reply(m);
		return;
	}
	if (!text_equal(m->key, self.uid))
		return;
	if (m->type == MSG_STATUS_DONE) {
		auto_json json *body = msg_json(m);
		self.landed_serial = json_int(body, "serial", self.landed_serial);
		json_replace(&self.warning, json_object_get(json_key(body, "warning")));
	}
	self.deleted |= m->type == MSG_DELETE_DONE;
	if (self.on_progress)
		self.on_progress(self.arg);
}

static struct peer *patcher(void)
{
	static const struct ipc_handlers on_patcher = { .up = on_up, .message = on_message };
	if (!self.patcher)
		self.patcher = ipc_dial(ROLE_PATCHER, &on_patcher);
	return self.patcher;
}

void writes_bind(const char *uid, const char *path, const char *query, loop_fn *on_progress, void *arg)
{
	if (!text_equal(uid, self.uid))
		str_set(&self.status, NULL);
	str_set(&self.uid, uid);
	str_set(&self.path, path);
	str_set(&self.query, query);
	self.on_progress = on_progress;
	self.arg = arg;
	patcher();
}

void writes_identify(const char *controller, bool status_in_place)
{
	self.controller = controller;
	self.status_in_place = status_in_place;
}

bool writes_status(json *status)
{
	const char *text = json_text(status);
	if (text_equal(text, self.status))
		return false;
	str_set(&self.status, text);
	self.serial++;
	if (peer_is_up(patcher()))
		send_status();
	return true;
}

bool writes_status_landed(void)
{
	return self.landed_serial == self.serial;
}

json *writes_status_warning(void)
{
	return writes_status_landed() ? self.warning : NULL;
}

const char *writes_last_status(void)
{
	return self.status;
}

void writes_delete(void)
{
	if (!self.deleting && peer_is_up(patcher()))
		send_delete();
	self.deleting = true;
}

bool writes_delete_landed(void)
{
	return self.deleted;
}

void writes_event(json *involved, bool warning, const char *reason, const char *message)
{
	auto_json json *body = json_new_object();
	json_share(body, "involvedObject", involved);
	json_put_str(body, "type", warning ? "Warning" : "Normal");
	json_put_str(body, "reason", reason);
	json_put_str(body, "message", message);
	json_put_str(body, "controller", self.controller);
	ipc_send(patcher(), MSG_EVENT, "", body);
}

void writes_object_event(json *object, const char *field_path, bool warning, const char *reason,
			 const char *message)
{
	if (!json_str(object, "metadata.name"))
		return;
	auto_json json *involved = json_new_object();
	json_share(involved, "apiVersion", json_key(object, "apiVersion"));
	json_share(involved, "kind", json_key(object, "kind"));
	json_share(involved, "namespace", json_at(object, "metadata.namespace"));
	json_share(involved, "name", json_at(object, "metadata.name"));
	json_share(involved, "uid", json_at(object, "metadata.uid"));
	json_put_str(involved, "fieldPath", field_path);
	writes_event(involved, warning, reason, message);
}

void writes_node_event(bool warning, const char *reason, const char *message)
{
	auto_json json *node = json_new_object();
	json_put_str(node, "kind", "Node");
	json_put_str(node, "name", settings.node_name);
	json_put_str(node, "uid", settings.node_name); /* as kubelet has it, and kubectl describe expects */
	writes_event(node, warning, reason, message);
}

void writes_lease(const char *node_name, const char *node_uid)
{
	if (text_equal(node_uid, self.node_uid))
		return;
	str_set(&self.node_name, node_name);
	str_set(&self.node_uid, node_uid);
	if (peer_is_up(patcher()))
		send_field(MSG_LEASE, node_name, "nodeUid", node_uid);
}

bool writes_are_under_way(void)
{
	return !writes_status_landed() || map_count(&self.requests);
}

void writes_flush(loop_fn *fn, void *arg)
{
	ipc_flush(patcher(), fn, arg);
}

void request_start(struct request *request, const char *method, const char *path, json *body)
{
	static unsigned serial;
	request_cancel(request);
	snprintf(request->id, sizeof(request->id), "%u", ++serial);
	request->message = json_new_object();
	json_put_str(request->message, "method", method);
	json_put_str(request->message, "path", path);
	if (text_equal(method, "PATCH"))
		json_put_str(request->message, "contentType",
			     request->patch_type ? request->patch_type : PATCH_STRATEGIC);
	json_share(request->message, "body", body);
	map_put(&self.requests, request->id, request);
	if (peer_is_up(patcher()))
		ipc_send(self.patcher, MSG_REQUEST, request->id, request->message);
}

void request_cancel(struct request *request)
{
	if (request->message)
		map_take(&self.requests, request->id);
	json_release(&request->message);
}
