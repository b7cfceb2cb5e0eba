#include "supervisor/store/stock.h"

#include <sys/queue.h>

#include "supervisor/store/taps.h"

struct use {
	struct view *view;
	bool is_owned;
	SLIST_ENTRY(use) link;
};

struct supply {
	struct feed *feed;
	bool is_listed;
	struct cabinet cabinet;
	SLIST_HEAD(, use) uses;
};

struct store_part {
	struct map views; /* by view_key() */
};

static struct map supplies; /* by query */
static const struct stock_listener *listener;

static void tell_views(void *arg, const struct card *old, const struct card *new)
{
	const struct supply *supply = arg;
	if (!supply->is_listed)
		return;
	for (const struct use *use = SLIST_FIRST(&supply->uses); use; use = SLIST_NEXT(use, link))
		listener->changed(use->view, use->is_owned, old, new);
}

static void on_changed(void *arg, const struct feed_object *object)
{
	struct supply *supply = arg;
	cabinet_put(&supply->cabinet, object, tell_views, supply);
}

static void on_gone(void *arg, const char *uid)
{
	struct supply *supply = arg;
	cabinet_remove(&supply->cabinet, uid, tell_views, supply);
}

static void on_state(void *arg)
{
	struct supply *supply = arg;
	bool was_listed = TAKE_LEAVING(supply->is_listed, feed_is_synced(supply->feed));
	for (const struct use *use = SLIST_FIRST(&supply->uses); use; use = SLIST_NEXT(use, link)) {
		if (use->is_owned && supply->is_listed && !was_listed)
			listener->children_listed(use->view);
		listener->state(use->view);
	}
}

static struct supply *supply_for(const char *query)
{
	static const struct feed_handlers handlers = { on_changed, on_gone, on_state };
	struct supply *supply = map_get(&supplies, query);
	if (!supply) {
		supply = xcalloc(1, sizeof(*supply));
		supply->feed = taps_open(query, &handlers, supply);
		map_put(&supplies, query, supply);
	}
	return supply;
}

/* The first mention of a query counts. */
static void follow(struct view *view, const char *query, bool is_owned)
{
	struct supply *supply = supply_for(query);
	for (size_t i = 0; i < view->count; i++)
		if (view->supplies[i] == supply)
			return;
	view->supplies = xrealloc(view->supplies, view->count + 1, sizeof(void *));
	view->supplies[view->count++] = supply;
	struct use *use = xcalloc(1, sizeof(*use));
	*use = (struct use){ .view = view, .is_owned = is_owned };
	SLIST_INSERT_HEAD(&supply->uses, use, link);
}

static char *view_key(const char *api_version, const char *kind)
{
	return xasprintf("%s %s", api_version, kind);
}

static struct view *declare(const struct controller *controller, json *kind)
{
	auto_free char *key = view_key(json_str(kind, "apiVersion"), json_str(kind, "kind"));
	struct view *view = map_get(&controller->store->views, key);
	if (!view) {
		view = xcalloc(1, sizeof(*view));
		view->controller = controller;
		map_put(&controller->store->views, key, view);
	}
	return view;
}

void stock_start(struct controller *controller, const struct stock_listener *new_listener)
{
	json *charter = controller->charter;
	listener = new_listener;
	controller->store = xcalloc(1, sizeof(*controller->store));
	json_each(json_key(charter, "owns"), kind)
		follow(declare(controller, kind), json_str(kind, "query"), true);
	json_each(json_key(charter, "watches"), kind)
		follow(declare(controller, kind), json_str(kind, "query"), false);
	declare(controller, json_key(charter, "manages"))->unopened = json_str(charter, "manages.query");
}

struct view *stock_view(const struct controller *controller, const char *api_version, const char *kind)
{
	auto_free char *key = view_key(api_version, kind);
	struct view *view = controller->store ? map_get(&controller->store->views, key) : NULL;
	if (view && view->unopened)
		follow(view, TAKE(view->unopened), false);
	return view;
}

bool stock_is_listed(const struct view *view)
{
	for (size_t i = 0; i < view->count; i++)
		if (!view->supplies[i]->is_listed)
			return false;
	return true;
}

const char *stock_fault(const struct view *view)
{
	for (size_t i = 0; i < view->count; i++)
		if (feed_error(view->supplies[i]->feed))
			return feed_error(view->supplies[i]->feed);
	return NULL;
}

int stock_answer(const struct view *view, const struct question *q, struct buf *out, struct err *e)
{
	auto_free const struct cabinet **cabinets = xcalloc(view->count, sizeof(void *));
	for (size_t i = 0; i < view->count; i++)
		cabinets[i] = &view->supplies[i]->cabinet;
	return cabinet_answer(cabinets, view->count, q, out, e);
}
