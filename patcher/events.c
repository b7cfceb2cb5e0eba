#include "patcher/events.h"

#include "base/log.h"
#include "base/text.h"
#include "patcher/event_log.h"
#include "patcher/sender.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define YIELD_MS 100
#define YIELD_LIMIT_MS SECONDS(5)

static void compose(void *arg, struct outgoing *out);
static void on_reply(void *arg, const struct rest_reply *reply);

static struct {
	struct event_log log;
	char *in_flight; /* the record's text: the record itself may be forgotten meanwhile */
	struct sending sending;
	struct backoff backoff;
	struct loop_timer expiry;
	int64_t next_complaint_ms;
} self = { .sending = { .line = LINE_EVENTS, .compose = compose, .on_reply = on_reply } };

static void compose(void *arg, struct outgoing *out)
{
	(void)arg;
	const struct event_record *record = map_first(&self.log.unsent);
	if (!record)
		return;
	map_take(&self.log.unsent, record->text);
	str_set(&self.in_flight, record->text);
	out->method = record->created ? "PATCH" : "POST";
	out->content_type = record->created ? PATCH_MERGE : NULL;
	out->path = xasprintf("/api/v1/namespaces/%s/events%s%s", record->namespace,
			      record->created ? "/" : "", record->created ? record->name : "");
	out->body = event_log_body(record, json_str_or(settings.manager, "identity", settings.node_name));
}

/* An Event costs the server as much as a status, so during a burst it waits, unless it is old or one of many.
 */
static int64_t pause_ms(void)
{
	const struct event_record *next = map_first(&self.log.unsent);
	bool can_wait = next && clock_ms() < next->last_ms + YIELD_LIMIT_MS &&
			map_count(&self.log.unsent) < EVENT_RECORDS_MAX / 2;
	return can_wait && sender_is_busy() ? YIELD_MS : 0;
}

static bool namespace_is_going(const struct rest_reply *reply)
{
	return reply->code == 404 || rest_status_has_cause(reply->status, "reason", "NamespaceTerminating");
}

/* Returns whether the record needs another write. */
static bool take_reply(struct event_record *record, const struct rest_reply *reply)
{
	if (!reply->error) {
		record->created = true;
		return false;
	}
	/* The server has let it expire; or a create, whose answer was lost, did land. */
	if (reply->code == (record->created ? 404 : 409)) {
		record->created = !record->created;
		return true;
	}
	if (!reply->lacks && reply->code && !namespace_is_going(reply) && log_is_due(&self.next_complaint_ms))
		log_warn("cannot record Event %s/%s: %s", record->namespace, record->name, reply->error);
	return !rest_is_refusal(reply);
}

static void on_reply(void *arg, const struct rest_reply *reply)
{
	(void)arg;
	auto_free char *text = TAKE(self.in_flight);
	struct event_record *record = map_get(&self.log.records, text);
	bool again = record && take_reply(record, reply);
	if (again)
		map_put(&self.log.unsent, record->text, record);
	else
		self.backoff = (struct backoff){ 0 };
	if (map_count(&self.log.unsent))
		sender_ask(&self.sending, again ? rest_retry_ms(&self.backoff, reply) : pause_ms());
}

static void expire(void *arg)
{
	if (event_log_expire(&self.log, clock_ms()))
		loop_timer_in(&self.expiry, EVENT_REFILL_MS, expire, arg);
}

static int add(json *message)
{
	if (settings.manager && !json_str(message, "controller"))
		json_put_str(message, "controller", json_str(settings.manager, "name"));
	int r = event_log_add(&self.log, message, clock_ms(), clock_wall_ns());
	if (r == 0 && self.sending.state == SENDING_IDLE)
		sender_ask(&self.sending, pause_ms());
	if (!loop_timer_running(&self.expiry))
		loop_timer_in(&self.expiry, EVENT_KEEP_MS, expire, NULL);
	return r;
}

static bool is_about_own_node(json *message)
{
	return json_str_is(message, "involvedObject.kind", "Node") &&
	       text_equal(json_str_or(message, "involvedObject.name", ""), settings.node_name);
}

void events_on_message(const struct msg *m)
{
	auto_json json *message = msg_json(m);
	if (!message)
		return;
	if (settings.manager && is_about_own_node(message))
		log_debug("a manager has no Node for this Event: %s", json_str_or(message, "message", ""));
	else if (add(message) == -EINVAL)
		log_warn("dropped a message: EVENT from a %s is malformed", role_name(m->from));
}

void events_add(json *object, const char *controller, bool warning, const char *reason, const char *text)
{
	auto_json json *message = json_new_object();
	json *involved = json_put_object(message, "involvedObject");
	for (const char *const *key = (const char *const[]){ "apiVersion", "kind", NULL }; *key; key++)
		json_share(involved, *key, json_key(object, *key));
	for (const char *const *key = (const char *const[]){ "namespace", "name", "uid", NULL }; *key; key++)
		json_share(involved, *key, json_key(json_key(object, "metadata"), *key));
	json_put_str(message, "type", warning ? "Warning" : "Normal");
	json_put_str(message, "reason", reason);
	json_put_str(message, "message", text);
	json_put_str(message, "controller", controller);
	add(message);
}
