#include "nodeworker/plugin/assignments.h"

#include <stdlib.h>
#include <sys/queue.h>

#include "base/backoff.h"
#include "base/procfs.h"
#include "nodeworker/plugin/grpc/rpc.h"
#include "nodeworker/plugin/shares.h"
#include "nodeworker/plugin/stocks.h"
#include "podvisor/clock.h"

#define CALL_MS SECONDS(30)

enum { WAIT = 1 };

struct assignment {
	struct inquiry *inquiry;
	const char *container;
	json *replies; /* of this try, by resource and then by method */
	json *awaited; /* the entry in that for the call under way */
	const char *resource;
	struct rpc call;
	struct loop_timer timer;
	struct backoff backoff;
	bool is_done;
	LIST_ENTRY(assignment) link;
};

static LIST_HEAD(, assignment) assignments;

static void advance(void *arg);

static void fail(struct assignment *a, const char *why)
{
	auto_free char *text = xasprintf("cannot get devices of %s: %s", a->resource, why);
	inquiry_report(a->inquiry, text);
	json_replace(&a->replies, json_new_object());
	loop_timer_in(&a->timer, backoff_next(&a->backoff, 250, SECONDS(10)), advance, a);
}

static void on_reply(void *arg, json *reply, const char *error)
{
	struct assignment *a = arg;
	if (error) {
		fail(a, error);
		return;
	}
	json_share(a->awaited, a->call.method, reply);
	advance(a);
}

static void on_slow(void *arg)
{
	struct assignment *a = arg;
	auto_free char *text =
		xasprintf("the device plugin of %s does not answer %s", a->resource, a->call.method);
	inquiry_report(a->inquiry, text);
}

static int need_plugin(const struct stock *stock, struct err *e)
{
	if (stock && stock->options)
		return 0;
	return err_msg(e, -ENODEV, "%s",
		       stock && stock->fault ? stock->fault : "its plugin has not listed them yet");
}

/* 0 with the reply, borrowed, once it has come. */
static int ask(struct assignment *a, const char *method, json *request, json **reply, struct err *e)
{
	const struct stock *stock = stocks_find(a->resource);
	a->awaited = json_put_object(a->replies, a->resource);
	if ((*reply = json_key(a->awaited, method)))
		return 0;
	if (need_plugin(stock, e) < 0)
		return -ENODEV;
	rpc_start(&a->call, &(struct rpc_order){ stock->endpoint, &v1beta1__device_plugin__descriptor, method,
						 request, CALL_MS, on_reply, a });
	loop_timer_in(&a->timer, RPC_SLOW_MS, on_slow, a);
	return WAIT;
}

/* Takes the item over. */
static json *for_one_container(json *item)
{
	json *request = json_new_object();
	json_push(json_put_array(request, "containers"), item);
	return request;
}

static void take_from(json *candidates, json *available, size_t count, json *ids)
{
	json_each(candidates, id)
		if (json_count(ids) < count && !json_find(ids, "", json_str(id, "")) &&
		    json_find(available, "", json_str(id, "")))
			json_push(ids, json_object_get(id));
}

/* What the plugin prefers is checked again, since others may have chosen meanwhile. */
static int choose(struct assignment *a, json *shares, size_t count, struct err *e)
{
	const struct stock *stock = stocks_find(a->resource);
	if (need_plugin(stock, e) < 0)
		return -ENODEV;
	auto_json json *others = shares_of_others(a->inquiry->uid), *ids = json_new_array();
	auto_json json *choices = shares_choices(shares, others, a->container, a->resource, stock->devices);
	json *available = json_key(choices, "available"), *preferred = NULL;
	if (json_count(available) < count)
		return err_msg(e, -EBUSY, "requested: %zu, healthy and free: %zu", count,
			       json_count(available));
	take_from(json_key(choices, "required"), available, count, ids);
	json_put_int(choices, "count", (int64_t)count);
	auto_json json *request = for_one_container(json_object_get(choices));
	bool has_a_say = json_count(ids) < count && json_flag(stock->options, "hasPreferences", false);
	int r = has_a_say ? ask(a, "GetPreferredAllocation", request, &preferred, e) : 0;
	if (r)
		return r;
	take_from(json_key(json_item(json_key(preferred, "containers"), 0), "ids"), available, count, ids);
	take_from(available, available, count, ids);
	json_share(shares_of(shares, a->container, a->resource), "ids", ids);
	json_share(json_key(json_key(shares, "containers"), a->container), "isLasting",
		   json_key(a->inquiry->question, "isLasting"));
	return shares_save(a->inquiry->uid, shares, e);
}

/* The first that is not healthy, or NULL. */
static const char *first_unfit(json *ids, const struct stock *stock)
{
	json_each(stock && stock->options ? ids : NULL, id)
		if (!json_flag(json_key(stock->devices, json_str_or(id, "", "")), "", false))
			return json_str_or(id, "", "");
	return NULL;
}

static int allocate(struct assignment *a, json *shares, json *order, const char *boot_id, struct err *e)
{
	const struct stock *stock = stocks_find(a->resource);
	const char *unfit = first_unfit(json_key(order, "ids"), stock);
	if (unfit)
		return err_msg(e, -ENODEV, "its device %s is no longer healthy", unfit);
	auto_json json *request = for_one_container(json_object_get(order));
	json *reply, *share = shares_of(shares, a->container, a->resource);
	int r = ask(a, "Allocate", request, &reply, e);
	json *grant = r ? NULL : json_item(json_key(reply, "containers"), 0);
	if (!grant)
		return r ? r : err_msg(e, -EPROTO, "Allocate has answered for no container");
	if (json_count(json_key(grant, "cdiDevices")))
		return err_msg(e, -ENOTSUP, "the plugin grants CDI devices, which podvisor cannot honour");
	json_share(share, "grant", grant);
	json_put_str(share, "bootId", boot_id);
	json_put_bool(share, "needsPreStart", json_flag(stock->options, "needsPreStart", false));
	return shares_save(a->inquiry->uid, shares, e);
}

static void merge(json *grant, json *all)
{
	json_each_key(grant, part) {
		json_each_key(part.value, pair)
			json_share(json_put_object(all, part.key), pair.key, pair.value);
		json_each(part.value, item)
			json_push(json_put_array(all, part.key), json_object_get(item));
	}
}

static int provide(struct assignment *a, json *shares, size_t count, json *all, struct err *e)
{
	auto_free char *boot_id = file_first_line(PROCFS_BOOT_ID);
	json *share = shares_of(shares, a->container, a->resource), *reply;
	const struct stock *stock = stocks_find(a->resource);
	if (!stock && !json_key(share, "ids")) /* it is no plugin's, and only counts */
		return 0;
	bool is_open = !json_key(share, "ids") ||
		       (!json_key(share, "grant") && first_unfit(json_key(share, "ids"), stock));
	int r = is_open ? choose(a, shares, count, e) : 0;
	auto_json json *order = json_new_object();
	json_share(order, "ids", json_key(share, "ids"));
	if (r == 0 && !json_str_is(share, "bootId", boot_id ? boot_id : ""))
		r = allocate(a, shares, order, boot_id ? boot_id : "", e);
	if (r == 0 && json_flag(share, "needsPreStart", false))
		r = ask(a, "PreStartContainer", order, &reply, e);
	merge(json_key(share, "grant"), all);
	return r;
}

/* The file is read each time, since the pod's other containers may be asking too. */
static void advance(void *arg)
{
	struct assignment *a = arg;
	struct err e;
	auto_json json *shares = shares_load(a->inquiry->uid, &e), *all = json_new_object();
	int r = shares ? 0 : -EPROTO;
	loop_timer_stop(&a->timer);
	for (struct json_entry limit = json_entries(json_key(a->inquiry->question, "limits"));
	     r == 0 && json_next_entry(&limit);) {
		a->resource = limit.key;
		r = provide(a, shares, (size_t)json_int(limit.value, "", 0), all, &e);
	}
	a->is_done = r == 0;
	if (r == 0)
		inquiry_respond(a->inquiry, all);
	else if (r < 0)
		fail(a, e.text);
}

void assignments_review(void *unused)
{
	(void)unused;
	for (struct assignment *a = LIST_FIRST(&assignments); a; a = LIST_NEXT(a, link))
		if (!a->is_done && rpc_is_idle(&a->call))
			loop_timer_in(&a->timer, 0, advance, a);
}

static void begin(struct inquiry *inquiry)
{
	struct assignment *a = inquiry->data = xcalloc(1, sizeof(*a));
	*a = (struct assignment){ .inquiry = inquiry,
				  .container = json_str_or(inquiry->question, "container", ""),
				  .resource = "a plugin",
				  .replies = json_new_object() };
	LIST_INSERT_HEAD(&assignments, a, link);
	advance(a);
}

static void end(struct inquiry *inquiry)
{
	struct assignment *a = inquiry->data;
	LIST_REMOVE(a, link);
	rpc_cancel(&a->call);
	loop_timer_stop(&a->timer);
	json_release(&a->replies);
	free(a);
}

const struct topic assignments_topic = { INQUIRY_DEVICES, begin, end };
