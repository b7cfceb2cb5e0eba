/*
 * feed.h - a live copy of some API objects, kept by the watcher
 *
 * For what the store (store.h) does not offer, such as one Secret of a kind that
 * may not be listed. A feed lasts only as long as the process that opened it.
 *
 * A query is an API collection path with its selectors, already escaped:
 * "/api/v1/pods?fieldSelector=spec.nodeName%3Dedge". Everyone who names the
 * same query shares one watch. A feed survives the watcher's death: it
 * subscribes again and reports what changed or vanished meanwhile.
 *
 * Objects are kept as text, which is several times smaller than a tree. They
 * have apiVersion and kind, and no managedFields. One that is larger than 16 MiB
 * is there all the same, but does not parse.
 */
#pragma once

#include <podvisor/json.h>

/* An object that nests more than 500 levels deep has nulls from there on, and says so under this key. */
#define FEED_UNREADABLE "podvisor/unreadable"

struct feed;

struct feed_object {
	char *uid;
	char *text;
	size_t len;
	bool stale; /* private */
};

/* Any may be NULL. None may close the feed. */
struct feed_handlers {
	void (*changed)(void *arg, const struct feed_object *object);
	void (*gone)(void *arg, const char *uid);
	/* A complete list has arrived, or feed_error() has changed. */
	void (*state)(void *arg);
};

struct feed *feed_open(const char *query, const struct feed_handlers *handlers, void *arg);
void feed_close(struct feed *feed);

/* True from the first complete list on. Until then, absence means nothing. */
bool feed_is_synced(const struct feed *feed);

/* Why there is no complete list yet, or NULL. */
const char *feed_error(const struct feed *feed);

/* The objects in turn, and then NULL. Start with a zeroed cursor, and be done before the loop runs again. */
struct feed_cursor {
	bool has_begun;
	void *next;
};
const struct feed_object *feed_next(const struct feed *feed, struct feed_cursor *cursor);

/* A new tree; NULL if object is NULL or does not parse. */
json *feed_parse(const struct feed_object *object);

/* "<collection>?fieldSelector=<field>=<value>", escaped, for the caller to free. */
char *feed_query(const char *collection, const char *field, const char *value);
