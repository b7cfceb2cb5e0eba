#include "nodeworker/plugin/csinode.h"

#include <string.h>
#include <sys/param.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/text.h"
#include "kube/api_path.h"
#include "podvisor/clock.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define STORAGE_API "/apis/storage.k8s.io/v1"
#define NODE_IDS "csi.volume.kubernetes.io/nodeid"

static struct {
	char *node_uid;
	json *drivers;
	bool has_written; /* so that the Node is to be patched, even if no driver is left */
	struct request request;
	struct loop_timer retry;
	struct backoff backoff;
} self;

static void reconcile(void *unused);

static void start_request(const char *method, const char *api, const char *plural, json *body,
			  void (*on_reply)(void *arg, int code, json *body, const char *error))
{
	auto_free char *path =
		api_path(api, NULL, plural, text_equal(method, "POST") ? NULL : settings.node_name);
	self.request.on_reply = on_reply;
	request_start(&self.request, method, path, body);
}

static void fail(int code, const char *error)
{
	static int64_t next_complaint;
	auto_free char *text = xasprintf("cannot tell the cluster of this node's CSI drivers: %s", error);
	if (code && code != 409 && json_count(self.drivers) && log_is_due(&next_complaint)) {
		log_warn("%s", text);
		writes_node_event(true, "FailedPluginRegistration", text);
	}
	/* Credentials that may not even read it are no fault while there is nothing to tell. */
	if (code != 403 || json_count(self.drivers))
		loop_timer_in(&self.retry, backoff_next(&self.backoff, 200, SECONDS(30)), reconcile, NULL);
}

static void on_node_patched(void *arg, int code, json *body, const char *error)
{
	(void)arg;
	if (!body) {
		fail(code, error);
		return;
	}
	self.has_written = false;
	self.backoff = (struct backoff){ 0 };
}

/* As with kubelet, a topology label outlasts its driver. */
static void patch_node(void)
{
	auto_json json *patch = json_new_object(), *ids = json_new_object();
	json *metadata = json_put_object(patch, "metadata");
	json_each_key(self.drivers, driver) {
		json_share(ids, driver.key, json_key(driver.value, "nodeID"));
		json_each_key(json_key(driver.value, "topology"), segment)
			json_share(json_put_object(metadata, "labels"), segment.key, segment.value);
	}
	json_put_str_or_null(json_put_object(metadata, "annotations"), NODE_IDS,
			     json_count(ids) ? json_text(ids) : NULL);
	start_request("PATCH", "/api/v1", "nodes", patch, on_node_patched);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(json_str(*(json *const *)a, ""), json_str(*(json *const *)b, ""));
}

static json *entry_for(const char *name, json *driver)
{
	json *entry = json_new_object(), *keys = json_new_array();
	json_put_str(entry, "name", name);
	json_share(entry, "nodeID", json_key(driver, "nodeID"));
	json_each_key(json_key(driver, "topology"), segment)
		json_push_str(keys, segment.key);
	json_object_array_sort(keys, by_text);
	json_put(entry, "topologyKeys", keys);
	if (json_int(driver, "maxVolumes", 0) > 0)
		json_put_int(json_put_object(entry, "allocatable"), "count",
			     MIN(json_int(driver, "maxVolumes", 0), INT32_MAX));
	return entry;
}

static bool is_alike(json *ours, json *theirs)
{
	json *keys = json_key(ours, "topologyKeys"), *their_keys = json_key(theirs, "topologyKeys");
	return json_str_is(theirs, "nodeID", json_str(ours, "nodeID")) &&
	       json_int(ours, "allocatable.count", 0) == json_int(theirs, "allocatable.count", 0) &&
	       (json_count(keys) ? json_object_equal(keys, their_keys) : !json_count(their_keys));
}

/* Returns whether `held` is right. An entry cannot change, so one that differs is left out for a round. */
static bool list_entries(json *held, json *entries)
{
	bool is_right = json_count(held) == json_count(self.drivers);
	json_each_key(self.drivers, driver) {
		auto_json json *ours = entry_for(driver.key, driver.value);
		json *theirs = json_find(held, "name", driver.key);
		is_right &= theirs && is_alike(ours, theirs);
		if (!theirs || is_alike(ours, theirs))
			json_push(entries, TAKE(ours));
	}
	return is_right;
}

static void own(json *object)
{
	json_put_str(object, "apiVersion", "storage.k8s.io/v1");
	json_put_str(object, "kind", "CSINode");
	json *metadata = json_put_object(object, "metadata");
	json *owner = json_push(json_put(metadata, "ownerReferences", json_new_array()), json_new_object());
	json_put_str(metadata, "name", settings.node_name);
	json_put_str(owner, "apiVersion", "v1");
	json_put_str(owner, "kind", "Node");
	json_put_str(owner, "name", settings.node_name);
	json_put_str(owner, "uid", self.node_uid);
}

/* It is read again, for an entry may have been left out. */
static void on_written(void *arg, int code, json *body, const char *error)
{
	if (body)
		loop_timer_in(&self.retry, backoff_next(&self.backoff, 1, SECONDS(30)), reconcile, arg);
	else
		fail(code, error);
}

static void on_csinode(void *arg, int code, json *held, const char *error)
{
	(void)arg;
	if (!held && code != 404) {
		fail(code, error);
		return;
	}
	auto_json json *object = held ? json_copy(held) : json_new_object();
	json *entries = json_put(json_put_object(object, "spec"), "drivers", json_new_array());
	bool is_right = list_entries(json_at(held, "spec.drivers"), entries) &&
			(!held || json_find(json_at(held, "metadata.ownerReferences"), "uid", self.node_uid));
	own(object);
	self.has_written |= !is_right;
	if (!is_right)
		start_request(held ? "PUT" : "POST", STORAGE_API, "csinodes", object, on_written);
	else if (self.has_written || json_count(self.drivers))
		patch_node();
}

static void reconcile(void *unused)
{
	(void)unused;
	loop_timer_stop(&self.retry);
	if (self.node_uid && self.drivers)
		start_request("GET", STORAGE_API, "csinodes", NULL, on_csinode);
}

void csinode_bind(const char *node_uid)
{
	str_set(&self.node_uid, node_uid);
	reconcile(NULL);
}

void csinode_list(json *drivers)
{
	if (json_object_equal(drivers, self.drivers))
		return;
	json_replace(&self.drivers, json_copy(drivers));
	reconcile(NULL);
}
