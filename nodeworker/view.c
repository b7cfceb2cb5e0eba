#include "nodeworker/view.h"

#include "kube/amounts.h"
#include "kube/api_path.h"
#include "nodeworker/plugin/stocks.h"
#include "nodeworker/register.h"
#include "nodeworker/report.h"
#include "podvisor/clock.h"
#include "proto/settings.h"
#include "proto/static_pods.h"
#include "proto/writes.h"

#define ANSWER_MS SECONDS(3)

static struct {
	struct feed *feed;
	json *node; /* {labels, taints, volumesInUse, extended}, or NULL */
	bool is_settled;
	loop_fn *on_settled, *on_change;
	struct loop_timer overdue;
} view;

static struct {
	void (*on_done)(bool answered);
	struct request request;
	bool has_node;
	struct feed *bound, *from_files; /* pods; either may be NULL */
	struct loop_timer end;
} check;

/* The Node. */

/* As with kubelet, an extended resource is patched into the capacity, and allocatable follows. */
static json *extended_in(json *node)
{
	json *extended = json_new_object();
	json_each_key(json_at(node, "status.allocatable"), resource)
		if (amounts_is_extended(resource.key))
			json_put(extended, resource.key, NULL);
	json_each_key(json_at(node, "status.capacity"), resource)
		if (amounts_is_extended(resource.key))
			json_share(extended, resource.key, resource.value);
	return extended;
}

static void take_node(json *node)
{
	json_replace(&view.node, node ? json_new_object() : NULL);
	if (!node)
		return;
	json_share(view.node, "labels", json_at(node, "metadata.labels"));
	json_share(view.node, "taints", json_at(node, "spec.taints"));
	json_share(view.node, "volumesInUse", json_at(node, "status.volumesInUse"));
	json_put(view.node, "extended", extended_in(node));
}

static void settle(void *unused)
{
	loop_timer_stop(&view.overdue);
	if (!TAKE_LEAVING(view.is_settled, true))
		view.on_settled(unused);
}

static void follow_node(void)
{
	auto_json json *node = feed_parse(map_first(feed_objects(view.feed)));
	take_node(node);
	report_extend(json_key(view.node, "extended"));
	if (view.on_change)
		view.on_change(NULL);
}

static void on_node_changed(void *arg, const struct feed_object *object)
{
	(void)arg;
	(void)object;
	follow_node();
}

static void on_node_gone(void *arg, const char *uid)
{
	(void)arg;
	(void)uid;
	follow_node();
}

void view_start(loop_fn *on_settled)
{
	static const struct feed_handlers handlers = { on_node_changed, on_node_gone, settle };
	view.on_settled = on_settled;
	view.is_settled = settings_standalone();
	if (view.is_settled)
		return;
	auto_free char *query = feed_query("/api/v1/nodes", "metadata.name", settings.node_name);
	view.feed = feed_open(query, &handlers, NULL);
	loop_timer_in(&view.overdue, ANSWER_MS, settle, NULL);
}

void view_follow(loop_fn *on_change)
{
	view.on_change = on_change;
}

bool view_lists_volume(const char *name)
{
	return json_find(json_key(view.node, "volumesInUse"), "", name);
}

bool view_is_settled(void)
{
	return view.is_settled;
}

json *view_node(void)
{
	json *node = json_new_object(), *metadata = json_put_object(node, "metadata");
	json_put_str(metadata, "name", settings.node_name);
	json_put(metadata, "labels",
		 view.node ? json_object_get(json_key(view.node, "labels")) : register_labels());
	json_share(json_put_object(node, "spec"), "taints",
		   view.node ? json_key(view.node, "taints") : settings.node_taints);
	json *allocatable = json_put(json_put_object(node, "status"), "allocatable",
				     json_copy(json_key(report_info(), "allocatable")));
	json_each_key(json_key(view.node, "extended"), resource)
		json_share(allocatable, resource.key, resource.value);
	stocks_count(NULL, allocatable);
	return node;
}

/* A check. */

static void end_check(void *unused)
{
	(void)unused;
	request_cancel(&check.request);
	check.on_done(check.has_node && feed_is_synced(check.bound));
	feed_close(TAKE(check.bound));
	feed_close(TAKE(check.from_files));
}

static bool is_awaited(const struct feed *feed)
{
	return feed && !feed_is_synced(feed) && !feed_error(feed);
}

static void on_progress(void *unused)
{
	if (!check.request.message && !is_awaited(check.bound) && !is_awaited(check.from_files))
		loop_timer_in(&check.end, 0, end_check, unused);
}

static void on_node_read(void *arg, int code, json *body, const char *error)
{
	(void)error;
	check.has_node = body || code == 404;
	if (check.has_node)
		take_node(body);
	on_progress(arg);
}

void view_check(void (*on_done)(bool answered))
{
	static const struct feed_handlers handlers = { .state = on_progress };
	check.on_done = on_done;
	check.has_node = false;
	if (!settings_standalone()) {
		auto_free char *path = api_path("/api/v1", NULL, "nodes", settings.node_name);
		auto_free char *query = feed_query("/api/v1/pods", "spec.nodeName", settings.node_name);
		check.request.on_reply = on_node_read;
		request_start(&check.request, "GET", path, NULL);
		/* It shares the watch that brought the pod, so it is at least as new as that. */
		check.bound = feed_open(query, &handlers, NULL);
	}
	if (*settings.static_pod_path)
		check.from_files = feed_open(STATIC_QUERY, &handlers, NULL);
	loop_timer_in(&check.end, ANSWER_MS, end_check, NULL);
	on_progress(NULL);
}

bool view_has_let_go(const char *uid)
{
	const struct feed *feed = static_is_uid(uid) ? check.from_files : check.bound;
	if (!feed || !feed_is_synced(feed))
		return !feed;
	const struct feed_object *object = map_get(feed_objects(feed), uid);
	auto_json json *pod = feed_parse(object);
	return !object || json_str_is(pod, "status.phase", "Succeeded") ||
	       json_str_is(pod, "status.phase", "Failed");
}
