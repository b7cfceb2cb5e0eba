#include "nodeworker/register.h"

#include "base/backoff.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/api_path.h"
#include "kube/platform.h"
#include "nodeworker/plugin/csinode.h"
#include "nodeworker/report.h"
#include "nodeworker/setups.h"
#include "podvisor/clock.h"
#include "proto/feed.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define ATTACHED_BY_CONTROLLER "volumes.kubernetes.io/controller-managed-attach-detach"

static struct {
	char *path, *query;
	struct feed *feed;
	char *uid;     /* of the Node that we know, or NULL */
	bool labelled; /* once per Node and start: later edits by an administrator stand */
	struct request request;
	struct backoff backoff;
	struct loop_timer retry;
} self;

json *register_labels(void)
{
	json *labels = json_new_object();
	setups_put("labels", labels);
	json_put_str(labels, "kubernetes.io/hostname", settings.node_name);
	json_put_str(labels, "kubernetes.io/os", "linux");
	json_put_str(labels, "kubernetes.io/arch", PLATFORM_ARCH);
	json_put_str(labels, "beta.kubernetes.io/os", "linux");
	json_put_str(labels, "beta.kubernetes.io/arch", PLATFORM_ARCH);
	json_each_key(settings.node_labels, label)
		json_share(labels, label.key, label.value);
	return labels;
}

static void create_node(void)
{
	auto_json json *node = json_new_object();
	json_put_str(node, "apiVersion", "v1");
	json_put_str(node, "kind", "Node");
	json *metadata = json_put_object(node, "metadata"), *spec = json_put_object(node, "spec");
	json_put_str(metadata, "name", settings.node_name);
	json_put(metadata, "labels", register_labels());
	json_put_str(json_put_object(metadata, "annotations"), ATTACHED_BY_CONTROLLER, "true");
	json_share(spec, "taints", settings.node_taints);
	json_put_str(spec, "providerID", *settings.provider_id ? settings.provider_id : NULL);
	json_put(node, "status", report_status());
	request_start(&self.request, "POST", "/api/v1/nodes", node);
}

static void label_node(json *node)
{
	auto_json json *patch = json_new_object();
	json *metadata = json_put_object(patch, "metadata");
	json *labels = json_put(metadata, "labels", register_labels());
	json_each_key(labels, label)
		if (json_object_equal(label.value, json_key(json_at(node, "metadata.labels"), label.key)))
			json_object_object_del(labels, label.key);
	if (*settings.provider_id && !json_str(node, "spec.providerID"))
		json_put_str(json_put_object(patch, "spec"), "providerID", settings.provider_id);
	if (!json_key(json_at(node, "metadata.annotations"), ATTACHED_BY_CONTROLLER))
		json_put_str(json_put_object(metadata, "annotations"), ATTACHED_BY_CONTROLLER, "true");
	self.labelled = !json_count(labels) && !json_key(patch, "spec") && !json_key(metadata, "annotations");
	if (!self.labelled)
		request_start(&self.request, "PATCH", self.path, patch);
}

static void adopt(json *node)
{
	const char *uid = json_str(node, "metadata.uid");
	if (text_equal(uid, self.uid))
		return;
	str_set(&self.uid, uid);
	self.labelled = false;
	self.backoff = (struct backoff){ 0 };
	loop_timer_stop(&self.retry);
	report_bind(node, self.path, self.query);
	if (uid) {
		log_info("node %s is registered", settings.node_name);
		writes_lease(settings.node_name, uid);
		csinode_bind(uid);
	}
}

static void reconcile(void *unused)
{
	(void)unused;
	if (!feed_is_synced(self.feed))
		return;
	auto_json json *node = feed_parse(map_first(feed_objects(self.feed)));
	adopt(node);
	report_pod_cidrs(json_at(node, "spec.podCIDRs"));
	if (self.request.message || loop_timer_running(&self.retry))
		return;
	if (!node && settings.register_node)
		create_node();
	else if (node && !self.labelled)
		label_node(node);
}

/* Success or not, the watch tells what became of it. The timer is for when it tells nothing. */
static void on_reply(void *arg, int code, json *body, const char *error)
{
	(void)arg;
	static int64_t next_complaint;
	if (!body && code != 409 && log_is_due(&next_complaint))
		log_warn("register node %s: %s", settings.node_name, error ? error : "no reply");
	loop_timer_in(&self.retry, backoff_jitter(backoff_next(&self.backoff, 200, SECONDS(7)), 20),
		      reconcile, NULL);
}

static void on_feed(void *unused)
{
	static struct loop_timer soon; /* by then the feed is consistent again */
	loop_timer_in(&soon, 0, reconcile, unused);
}

static void on_changed(void *arg, const struct feed_object *object)
{
	(void)object;
	on_feed(arg);
}

static void on_gone(void *arg, const char *uid)
{
	(void)uid;
	on_feed(arg);
}

void register_relabel(void)
{
	self.labelled = false;
	if (self.feed)
		on_feed(NULL);
}

void register_start(void)
{
	static const struct feed_handlers handlers = { on_changed, on_gone, on_feed };
	if (settings_standalone())
		return;
	self.path = api_path("/api/v1", NULL, "nodes", settings.node_name);
	self.query = feed_query("/api/v1/nodes", "metadata.name", settings.node_name);
	self.request.on_reply = on_reply;
	self.feed = feed_open(self.query, &handlers, NULL);
}
