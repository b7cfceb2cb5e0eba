#include "watcher/subscriptions.h"

#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>

#include "base/log.h"
#include "base/text.h"
#include "base/thrift.h"
#include "podvisor/clock.h"
#include "proto/settings.h"
#include "proto/static_pods.h"
#include "watcher/reflector.h"
#include "watcher/static/source.h"

#define LINGER_MS SECONDS(10)
#define ID_MAX 128 /* with "/" and a UID it must fit a message's key */
#define QUERY_MAX 4096
#define FAULTS_MAX 8

struct topic {
	char *query;
	struct objects objects;
	struct reflector reflector;
	bool listed;
	char *error; /* why it is not listed yet */
	LIST_HEAD(, subscription) subscriptions;
	struct loop_timer linger;
};

/* A peer's data is a map of these, by id. */
struct subscription {
	struct peer *peer;
	char *id;
	struct topic *topic;
	LIST_ENTRY(subscription) link;
};

static struct map topics; /* of the API server, by query */

static void send_object(const struct subscription *s, const char *uid, const char *text)
{
	auto_free char *key = xasprintf("%s/%s", s->id, uid);
	ipc_send_text(s->peer, MSG_OBJECT, key, text, text ? strlen(text) : 0);
}

static void send_error(struct peer *peer, const char *id, const char *error)
{
	auto_json json *body = json_new_object();
	json_put_str(body, "error", error);
	ipc_send(peer, MSG_WATCH_ERROR, id, body);
}

static void send_state(const struct subscription *s)
{
	if (s->topic->listed)
		ipc_send(s->peer, MSG_SYNCED, s->id, NULL);
	else if (s->topic->error)
		send_error(s->peer, s->id, s->topic->error);
}

static void on_change(void *arg, const char *uid, const char *text)
{
	const struct topic *topic = arg;
	for (const struct subscription *s = LIST_FIRST(&topic->subscriptions); s; s = LIST_NEXT(s, link))
		send_object(s, uid, text);
	thrift_trim_soon();
}

static void on_state(void *arg, const char *error)
{
	struct topic *topic = arg;
	thrift_trim_soon();
	if (topic->listed || (error && text_equal(error, topic->error)))
		return;
	topic->listed = !error;
	str_set(&topic->error, error);
	for (const struct subscription *s = LIST_FIRST(&topic->subscriptions); s; s = LIST_NEXT(s, link))
		send_state(s);
}

static struct topic *topic_open(const char *query)
{
	struct topic *topic = xcalloc(1, sizeof(*topic));
	topic->query = xstrdup(query);
	topic->objects = (struct objects){ .on_change = on_change, .arg = topic };
	topic->reflector = (struct reflector){
		.query = topic->query, .objects = &topic->objects, .on_state = on_state, .arg = topic
	};
	map_put(&topics, query, topic);
	log_debug("watching %s", query);
	reflector_start(&topic->reflector);
	return topic;
}

static void topic_close(void *arg)
{
	struct topic *topic = arg;
	log_debug("no longer watching %s", topic->query);
	map_take(&topics, topic->query);
	reflector_stop(&topic->reflector);
	objects_free(&topic->objects);
	free(topic->query);
	free(topic->error);
	free(topic);
	thrift_trim_soon();
}

/* It has no reflector, and never closes. */
static struct topic *topic_of_files(void)
{
	static struct topic files = { .objects = { .on_change = on_change, .arg = &files } };
	if (!files.listed)
		static_source_start(&files.objects);
	files.listed = true;
	return &files;
}

static void subscribe(struct peer *peer, const char *id, const char *query)
{
	struct topic *topic = text_equal(query, STATIC_QUERY) ? topic_of_files() : map_get(&topics, query);
	if (!topic)
		topic = topic_open(query);
	loop_timer_stop(&topic->linger);
	/* A new pod may have earned the node the right to this object. */
	reflector_hurry(&topic->reflector);

	struct subscription *s = xcalloc(1, sizeof(*s));
	*s = (struct subscription){ .peer = peer, .id = xstrdup(id), .topic = topic };
	LIST_INSERT_HEAD(&topic->subscriptions, s, link);
	map_put(peer_data(peer), id, s);
	map_each(&topic->objects.current, const struct stored, object)
		send_object(s, object->uid, object->text);
	send_state(s);
	thrift_trim_soon();
}

static void unsubscribe(void *value)
{
	struct subscription *s = value;
	if (!s)
		return;
	LIST_REMOVE(s, link);
	if (LIST_EMPTY(&s->topic->subscriptions) && s->topic->reflector.query)
		loop_timer_in(&s->topic->linger, LINGER_MS, topic_close, s->topic);
	free(s->id);
	free(s);
}

static void on_subscribe(struct peer *peer, const struct msg *m)
{
	unsubscribe(map_take(peer_data(peer), m->key));
	auto_json json *body = m->len ? msg_json(m) : NULL;
	if (!body)
		return;
	const char *query = json_str_or(body, "query", "");
	if (strlen(m->key) > ID_MAX || strchr(m->key, '/') || strlen(query) > QUERY_MAX ||
	    !rest_path_is_valid(query)) {
		log_warn("dropped a message: SUBSCRIBE from a %s has a bad id or query", role_name(m->from));
		send_error(peer, m->key, "not a valid subscription");
		return;
	}
	if (settings_standalone() && !text_equal(query, STATIC_QUERY))
		send_error(peer, m->key, SETTINGS_NO_SERVER);
	else
		subscribe(peer, m->key, query);
}

static void on_up(struct peer *peer)
{
	peer_set_data(peer, xcalloc(1, sizeof(struct map)));
}

static void on_message(struct peer *peer, const struct msg *m)
{
	if (m->type == MSG_SUBSCRIBE)
		on_subscribe(peer, m);
}

static void on_down(struct peer *peer)
{
	map_clear(peer_data(peer), unsubscribe);
	free(peer_data(peer));
}

void subscriptions_describe(const char *query, json *pong)
{
	const struct topic *asked = map_get(&topics, query);
	int64_t failing = 0;
	map_each(&topics, const struct topic, topic) {
		if (LIST_EMPTY(&topic->subscriptions) || !reflector_is_failing(&topic->reflector))
			continue;
		if (++failing > FAULTS_MAX || !settings.manager)
			continue;
		json *fault = json_push(json_put_array(pong, "watchFaults"), json_new_object());
		json_put_str(fault, "query", topic->query);
		json_put_str(fault, "error", topic->reflector.error);
	}
	json_put_str(pong, "apiError", settings_standalone() ? NULL : rest_trouble());
	static_source_describe(pong);
	json *watch = json_put_object(pong, "watch");
	json_put_int(watch, "count", (int64_t)map_count(&topics));
	json_put_int(watch, "failing", failing);
	json_put_bool(watch, "synced", asked && asked->listed && !reflector_is_failing(&asked->reflector));
	json_put_age(watch, "ageSeconds", asked ? asked->reflector.heard_ms : 0);
	json *metrics = json_put_object(pong, "metrics");
	json_put_int(metrics, "watches", (int64_t)map_count(&topics));
	json_put_int(metrics, "watchResyncs", reflector_counts.resyncs);
	json_put_int(metrics, "watchFailures", reflector_counts.failures);
}

const struct ipc_handlers subscriptions_handlers = { .up = on_up, .message = on_message, .down = on_down };
