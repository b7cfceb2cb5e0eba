#include "proto/feed.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/ipc.h"

struct feed {
	/* New for each connection, so that an earlier subscription's messages are not taken for ours. */
	char id[12];
	char *query, *error;
	bool synced;
	struct map objects;
	const struct feed_handlers *handlers;
	void *arg;
};

static struct peer *watcher;
static struct map feeds; /* by id */

static void subscribe(struct feed *feed)
{
	static unsigned serial;
	snprintf(feed->id, sizeof(feed->id), "%u", ++serial);
	map_put(&feeds, feed->id, feed);
	if (!peer_is_up(watcher))
		return;
	map_each(&feed->objects, struct feed_object, object)
		object->stale = true;
	auto_json json *body = json_new_object();
	json_put_str(body, "query", feed->query);
	ipc_send(watcher, MSG_SUBSCRIBE, feed->id, body);
}

static void on_up(struct peer *peer)
{
	(void)peer;
	struct map before = feeds;
	feeds = (struct map){ 0 };
	map_each(&before, struct feed, feed)
		subscribe(feed);
	map_clear(&before, NULL);
}

static void object_free(void *value)
{
	struct feed_object *object = value;
	free(object->uid);
	free(object->text);
	free(object);
}

static void forget(struct feed *feed, const char *uid)
{
	struct feed_object *object = map_take(&feed->objects, uid);
	if (!object)
		return;
	if (feed->handlers->gone)
		feed->handlers->gone(feed->arg, object->uid);
	object_free(object);
}

static void remember(struct feed *feed, const char *uid, const struct msg *m)
{
	struct feed_object *object = map_get(&feed->objects, uid);
	if (!object) {
		object = xcalloc(1, sizeof(*object));
		object->uid = xstrdup(uid);
		map_put(&feed->objects, uid, object);
	}
	object->stale = false;
	if (text_equal(object->text, m->body))
		return;
	str_set(&object->text, m->body);
	object->len = strlen(object->text);
	if (feed->handlers->changed)
		feed->handlers->changed(feed->arg, object);
}

static void on_synced(struct feed *feed)
{
	map_each(&feed->objects, struct feed_object, object)
		if (object->stale)
			forget(feed, object->uid);
	feed->synced = true;
	str_set(&feed->error, NULL);
	if (feed->handlers->state)
		feed->handlers->state(feed->arg);
}

static void on_error(struct feed *feed, const struct msg *m)
{
	auto_json json *body = msg_json(m);
	if (!body || feed->synced)
		return;
	str_set(&feed->error, json_str(body, "error"));
	if (feed->handlers->state)
		feed->handlers->state(feed->arg);
}

static void on_message(struct peer *peer, const struct msg *m)
{
	(void)peer;
	auto_free char *id = xstrndup(m->key, strcspn(m->key, "/"));
	const char *uid = strchr(m->key, '/');
	struct feed *feed = map_get(&feeds, id);
	if (!feed)
		return;
	if (m->type == MSG_OBJECT && uid && m->len)
		remember(feed, uid + 1, m);
	else if (m->type == MSG_OBJECT && uid)
		forget(feed, uid + 1);
	else if (m->type == MSG_SYNCED)
		on_synced(feed);
	else if (m->type == MSG_WATCH_ERROR)
		on_error(feed, m);
}

struct feed *feed_open(const char *query, const struct feed_handlers *handlers, void *arg)
{
	static const struct ipc_handlers on_watcher = { .up = on_up, .message = on_message };
	if (!watcher)
		watcher = ipc_dial(ROLE_WATCHER, &on_watcher);
	struct feed *feed = xcalloc(1, sizeof(*feed));
	*feed = (struct feed){ .query = xstrdup(query), .handlers = handlers, .arg = arg };
	subscribe(feed);
	return feed;
}

void feed_close(struct feed *feed)
{
	if (!feed)
		return;
	if (peer_is_up(watcher))
		ipc_send(watcher, MSG_SUBSCRIBE, feed->id, NULL);
	map_take(&feeds, feed->id);
	map_clear(&feed->objects, object_free);
	free(feed->query);
	free(feed->error);
	free(feed);
}

bool feed_is_synced(const struct feed *feed)
{
	return feed->synced;
}

const char *feed_error(const struct feed *feed)
{
	return feed->error;
}

const struct map *feed_objects(const struct feed *feed)
{
	return &feed->objects;
}

const struct feed_object *feed_next(const struct feed *feed, struct feed_cursor *cursor)
{
	struct map_cursor at =
		cursor->has_begun ? (struct map_cursor){ cursor->next } : map_begin(&feed->objects);
	const struct feed_object *object = map_next(&at);
	*cursor = (struct feed_cursor){ true, at.next };
	return object;
}

json *feed_parse(const struct feed_object *object)
{
	struct err e;
	json *tree = object ? json_parse(object->text, object->len, &e) : NULL;
	if (object && !tree)
		log_warn("object %s: %s", object->uid, e.text);
	return tree;
}

char *feed_query(const char *collection, const char *field, const char *value)
{
	struct buf query = { 0 };
	buf_printf(&query, "%s?fieldSelector=%s%%3D", collection, field);
	text_url_escape(&query, value);
	return buf_take(&query);
}
