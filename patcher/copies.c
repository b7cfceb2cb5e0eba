#include "patcher/copies.h"

#include <assert.h>
#include <stdlib.h>
#include <string.h>

#include "base/loop.h"
#include "base/thrift.h"
#include "kube/shallow.h"
#include "podvisor/clock.h"
#include "proto/feed.h"

#define LINGER_MS SECONDS(30)

struct copies {
	char *query;
	struct feed *feed;
	const struct copies_handlers *handlers[3]; /* ends with NULL */
	unsigned users;
	struct loop_timer linger;
};

static struct map by_query;

static void on_changed(void *arg, const struct feed_object *object)
{
	const struct copies *copies = arg;
	for (const struct copies_handlers *const *h = copies->handlers; *h; h++)
		(*h)->changed(copies, object->uid);
}

static void on_gone(void *arg, const char *uid)
{
	const struct copies *copies = arg;
	for (const struct copies_handlers *const *h = copies->handlers; *h; h++)
		(*h)->gone(copies, uid);
	thrift_trim_soon();
}

static void on_state(void *arg)
{
	const struct copies *copies = arg;
	for (const struct copies_handlers *const *h = copies->handlers; *h && feed_is_synced(copies->feed);
	     h++)
		(*h)->synced();
}

struct copies *copies_use(const char *query, const struct copies_handlers *handlers)
{
	static const struct feed_handlers on_feed = { on_changed, on_gone, on_state };
	struct copies *copies = map_get(&by_query, query);
	if (!copies) {
		copies = xcalloc(1, sizeof(*copies));
		*copies = (struct copies){ .query = xstrdup(query) };
		copies->feed = feed_open(query, &on_feed, copies);
		map_put(&by_query, query, copies);
	}
	size_t at = copies->handlers[0] && copies->handlers[0] != handlers;
	assert(!copies->handlers[at] || copies->handlers[at] == handlers);
	copies->handlers[at] = handlers;
	loop_timer_stop(&copies->linger);
	copies->users++;
	return copies;
}

static void close_unused(void *arg)
{
	struct copies *copies = arg;
	map_take(&by_query, copies->query);
	feed_close(copies->feed);
	free(copies->query);
	free(copies);
	thrift_trim_soon();
}

void copies_release(struct copies *copies)
{
	if (copies && !--copies->users)
		loop_timer_in(&copies->linger, LINGER_MS, close_unused, copies);
}

static const struct feed_object *find(const struct copies *copies, const char *uid)
{
	return copies ? map_get(feed_objects(copies->feed), uid) : NULL;
}

bool copies_lack(const struct copies *copies, const char *uid)
{
	return copies && feed_is_synced(copies->feed) && !find(copies, uid);
}

const struct map *copies_all(const struct copies *copies)
{
	return copies && feed_is_synced(copies->feed) ? feed_objects(copies->feed) : NULL;
}

json *copies_read(const char *text, size_t len)
{
	struct err e;
	auto_free char *shallow = shallow_copy((struct span){ text, len });
	return shallow ? json_parse(shallow, strlen(shallow), &e) : json_parse(text, len, &e);
}

json *copies_parse(const struct copies *copies, const char *uid)
{
	return feed_parse(find(copies, uid));
}
