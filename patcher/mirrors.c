/*
 * Every event updates the facts and has reconcile() called, which alone decides what
 * follows. It creates mirrors itself, and leaves their statuses and deletion to targets.h.
 */
#include "patcher/mirrors.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "kube/api_path.h"
#include "operator/home.h"
#include "patcher/copies.h"
#include "patcher/fields.h"
#include "patcher/sender.h"
#include "patcher/targets.h"
#include "podvisor/clock.h"
#include "proto/settings.h"
#include "proto/static_pods.h"

#define REFUSED_FIRST_MS 250
#define REFUSED_CAP_MS SECONDS(30)
#define FEED_LAG_MS SECONDS(5)
#define RECHECK_MS SECONDS(1)

/* A static pod that has a file, or a worker that has spoken. */
struct original {
	char *uid;
	json *status;
	bool has_ended; /* its worker has asked for its deletion */
	bool is_mirrored;

	struct sending creation;
	struct backoff failures, refusals;
	int64_t created_ms, next_complaint_ms;
};

static struct {
	char *node_uid, *query;
	struct feed *files;
	struct copies *copies;
	struct map originals; /* by UID */
	struct loop_timer timer;
} self;

static void reconcile(void *unused);

static void reconcile_in(int64_t delay_ms)
{
	if (!loop_timer_running(&self.timer) || clock_ms() + delay_ms < self.timer.due_ms)
		loop_timer_in(&self.timer, delay_ms, reconcile, NULL);
}

static const struct feed_object *file_of(const char *uid)
{
	return self.files ? map_get(feed_objects(self.files), uid) : NULL;
}

/* Creating. */

static void compose(void *arg, struct outgoing *out)
{
	const struct original *o = arg;
	json *mirror = feed_parse(file_of(o->uid)), *metadata = json_key(mirror, "metadata");
	if (!mirror)
		return;
	json_object_object_del(mirror, "status");
	json_object_object_del(metadata, "uid");
	json_put_str(json_put_object(metadata, "annotations"), STATIC_MIRROR_KEY, o->uid);
	json *owner = json_push(json_put_array(metadata, "ownerReferences"), json_new_object());
	json_put_str(owner, "apiVersion", "v1");
	json_put_str(owner, "kind", "Node");
	json_put_str(owner, "name", settings.node_name);
	json_put_str(owner, "uid", self.node_uid);
	json_put_bool(owner, "controller", true);
	*out = (struct outgoing){ "POST", NULL,
				  api_path("/api/v1", json_str(metadata, "namespace"), "pods", NULL),
				  mirror };
}

static void complain(struct original *o, const char *error)
{
	auto_json json *pod = feed_parse(file_of(o->uid));
	if (pod && log_is_due(&o->next_complaint_ms))
		log_warn("static pod %s/%s has no mirror, and runs all the same: %s",
			 json_str_or(pod, "metadata.namespace", ""), json_str_or(pod, "metadata.name", ""),
			 error);
}

static void on_reply(void *arg, const struct rest_reply *reply)
{
	struct original *o = arg;
	if (!reply->error) {
		o->created_ms = clock_ms();
		o->failures = (struct backoff){ 0 };
	} else if (rest_is_refusal(reply) || reply->code == 409) {
		/* The first conflict may be with our own mirror, of which the feed has not told yet. */
		if (reply->code != 409 || o->refusals.failures)
			complain(o, reply->error);
		sender_ask(&o->creation, backoff_next(&o->refusals, REFUSED_FIRST_MS, REFUSED_CAP_MS));
	} else {
		sender_ask(&o->creation, rest_retry_ms(&o->failures, reply));
	}
	reconcile_in(0);
}

static struct original *original_of(const char *uid)
{
	struct original *o = map_get(&self.originals, uid);
	if (o)
		return o;
	o = xcalloc(1, sizeof(*o));
	*o = (struct original){ .uid = xstrdup(uid),
				.creation = { .compose = compose, .on_reply = on_reply, .arg = o } };
	map_put(&self.originals, uid, o);
	return o;
}

static void original_free(struct original *o)
{
	map_take(&self.originals, o->uid);
	sender_cancel(&o->creation);
	json_release(&o->status);
	free(o->uid);
	free(o);
}

/* Deciding. */

/* Its directories are the worker's last trace, and outlast whichever process is killed. */
static bool is_stopping(const char *uid)
{
	const struct original *o = map_get(&self.originals, uid);
	if (!static_is_uid(uid) || file_of(uid) || (o && o->has_ended) || !home_exists("pods", uid))
		return false;
	reconcile_in(RECHECK_MS);
	return true;
}

/* The same file, put back, has the same UID; but the server takes no container back from its end. */
static bool is_of_another_run(const struct original *o, json *mirror)
{
	const char *ours = json_str(o->status, "startTime"), *theirs = json_str(mirror, "status.startTime");
	return (ours && theirs && !text_equal(ours, theirs)) || fields_would_undo_an_end(o->status, mirror);
}

static bool is_fit(const struct original *o, json *mirror)
{
	return !o->has_ended && !json_key(json_key(mirror, "metadata"), "deletionTimestamp") &&
	       json_find(json_at(mirror, "metadata.ownerReferences"), "uid", self.node_uid) &&
	       !is_of_another_run(o, mirror);
}

static char *path_of(json *pod)
{
	return api_path("/api/v1", json_str(pod, "metadata.namespace"), "pods",
			json_str_or(pod, "metadata.name", ""));
}

static char *mirror_path(const char *original_uid)
{
	auto_json json *pod = feed_parse(file_of(original_uid));
	return pod ? path_of(pod) : NULL;
}

/* Adds its name to those that are taken. */
static void tend_mirror(const char *uid, json *mirror, json *taken)
{
	const char *original_uid = static_mirrored_uid(json_key(mirror, "metadata"));
	if (!original_uid)
		return;
	auto_free char *path = path_of(mirror), *proper = mirror_path(original_uid);
	json_put_bool(taken, path, true);
	if (proper && !text_equal(path, proper)) { /* someone's copy of a mirror */
		targets_keep(uid, path, self.query, NULL, true);
		return;
	}
	struct original *o = map_get(&self.originals, original_uid);
	if (o) {
		o->is_mirrored = true;
		o->created_ms = 0;
		o->refusals = (struct backoff){ 0 };
	}
	bool is_wanted = (file_of(original_uid) || is_stopping(original_uid)) && (!o || is_fit(o, mirror));
	json *status = o && !is_of_another_run(o, mirror) && (is_wanted || o->has_ended) ? o->status : NULL;
	targets_keep(uid, path, self.query, status, !is_wanted);
}

static bool name_is_taken(const struct original *o, json *taken)
{
	auto_free char *path = mirror_path(o->uid);
	return json_key(taken, path);
}

/* May free it. */
static void tend_original(struct original *o, json *taken)
{
	int64_t lag_left_ms = o->created_ms ? o->created_ms + FEED_LAG_MS - clock_ms() : 0;
	if (!file_of(o->uid) && !is_stopping(o->uid))
		original_free(o);
	else if (o->creation.state == SENDING_IN_FLIGHT)
		return;
	else if (o->is_mirrored || o->has_ended || !file_of(o->uid) || name_is_taken(o, taken))
		sender_cancel(&o->creation);
	else if (lag_left_ms > 0)
		reconcile_in(lag_left_ms);
	else if (o->creation.state == SENDING_IDLE)
		sender_ask(&o->creation, 0);
}

static bool may_be_mirror(const struct feed_object *object)
{
	return object && strstr(object->text, "\"" STATIC_MIRROR_KEY "\"");
}

static void reconcile(void *unused)
{
	(void)unused;
	const struct map *pods = copies_all(self.copies);
	if (!pods || !feed_is_synced(self.files))
		return;
	map_each(feed_objects(self.files), const struct feed_object, object)
		original_of(object->uid);
	map_each(&self.originals, struct original, o)
		o->is_mirrored = false;
	auto_json json *taken = json_new_object();
	map_each(pods, const struct feed_object, object) {
		auto_json json *pod = may_be_mirror(object) ? feed_parse(object) : NULL;
		tend_mirror(object->uid, pod, taken);
	}
	map_each(&self.originals, struct original, o)
		tend_original(o, taken);
}

/* Events. */

static void on_copy(const struct copies *copies, const char *uid)
{
	const struct map *pods = copies_all(copies);
	const struct feed_object *object = pods ? map_get(pods, uid) : NULL;
	if (object ? may_be_mirror(object) : map_count(&self.originals) > 0)
		reconcile_in(0);
}

static void on_copies_synced(void)
{
	reconcile_in(0);
}

static void on_files(void *unused)
{
	(void)unused;
	reconcile_in(0);
}

static void on_file_changed(void *unused, const struct feed_object *object)
{
	(void)object;
	on_files(unused);
}

static void on_file_gone(void *unused, const char *uid)
{
	(void)uid;
	on_files(unused);
}

void mirrors_set_node(const char *uid)
{
	static const struct copies_handlers on_copies = { on_copy, on_copy, on_copies_synced };
	static const struct feed_handlers on_feed = { on_file_changed, on_file_gone, on_files };
	str_set(&self.node_uid, uid);
	if (!self.query) {
		self.query = feed_query("/api/v1/pods", "spec.nodeName", settings.node_name);
		self.copies = copies_use(self.query, &on_copies);
		self.files = feed_open(STATIC_QUERY, &on_feed, NULL);
	}
	reconcile_in(0);
}

static void note(const struct msg *m, json *body)
{
	struct original *o = original_of(m->key);
	o->has_ended = m->type == MSG_DELETE;
	if (!o->has_ended) {
		json_replace(&o->status, json_object_get(json_key(body, "status")));
		/* It cannot change, and admission may have given the mirror other resources. */
		json_object_object_del(o->status, "qosClass");
	} else if (!copies_all(self.copies)) {
		original_free(o); /* or a long outage would collect them */
	}
	reconcile_in(0);
}

void mirrors_on_message(struct peer *peer, const struct msg *m)
{
	auto_json json *body = msg_json(m), *answer = json_new_object();
	bool is_status = m->type == MSG_STATUS;
	if (is_status && !json_object_is_type(json_key(body, "status"), json_type_object)) {
		log_warn("dropped a message: STATUS from a %s is malformed", role_name(m->from));
		return;
	}
	if (!settings_standalone())
		note(m, body);
	json_put_int(answer, "serial", json_int(body, "serial", 0));
	ipc_send(peer, is_status ? MSG_STATUS_DONE : MSG_DELETE_DONE, m->key, is_status ? answer : NULL);
}
