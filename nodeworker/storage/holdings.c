#include "nodeworker/storage/holdings.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/log.h"
#include "base/text.h"
#include "nodeworker/image/sha256.h"
#include "nodeworker/plugin/registry.h"
#include "nodeworker/storage/records.h"
#include "operator/home.h"
#include "podvisor/clock.h"
#include "proto/layout.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define PUBLISHED "mount"
#define STAGED "globalmount"
#define CALL_MS SECONDS(120)
#define RETRY_MAX_MS SECONDS(30)
#define ORPHAN_PATIENCE_MS SECONDS(60) /* for the worker of a pod that kubelet has left */

static struct {
	struct map volumes;  /* by name */
	struct map releases; /* struct inquiry, by UID */
	struct loop_timer timer, orphans;
	int64_t next_ms;
	loop_fn *on_use, *on_news;
} self;

static void review(void *unused);

static void review_soon(void)
{
	loop_timer_in(&self.timer, 0, review, NULL);
}

static struct csi_volume *volume_for(const char *driver, const char *handle)
{
	auto_free char *name = xasprintf("kubernetes.io/csi/%s^%s", driver, handle);
	struct csi_volume *v = map_get(&self.volumes, name);
	if (v)
		return v;
	auto_free char *stages = layout_stages_dir(), *digest = sha256_hex(handle, strlen(handle));
	v = xcalloc(1, sizeof(*v));
	*v = (struct csi_volume){ .name = TAKE(name),
				  .driver = xstrdup(driver),
				  .handle = xstrdup(handle),
				  .dir = xasprintf("%s/%s/%s", stages, driver, digest) };
	map_put(&self.volumes, v->name, v);
	return v;
}

static void volume_free(struct csi_volume *v)
{
	map_take(&self.volumes, v->name);
	map_clear(&v->holdings, NULL);
	free(v->name);
	free(v->driver);
	free(v->handle);
	free(v->dir);
	free(v->error);
	free(v);
}

static struct holding *holding_new(struct csi_volume *v, const char *uid, const char *dir)
{
	struct holding *h = xcalloc(1, sizeof(*h));
	*h = (struct holding){ .volume = v, .uid = xstrdup(uid), .dir = xstrdup(dir) };
	map_put(&v->holdings, dir, h);
	return h;
}

/* What is empty above it goes too: a pod whose provider keeps its volumes elsewhere knows nothing of that. */
static void holding_free(struct holding *h)
{
	auto_free char *pod_dir = layout_pod_dir(h->uid);
	map_take(&h->volume->holdings, h->dir);
	do
		*strrchr(h->dir, '/') = '\0';
	while (text_starts(h->dir, pod_dir) && rmdir(h->dir) == 0);
	free(h->uid);
	free(h->dir);
	free(h->error);
	free(h);
}

char *holdings_path(const struct holding *h)
{
	return xasprintf("%s/" PUBLISHED, h->dir);
}

json *holdings_in_use(void)
{
	json *names = json_new_array();
	map_each(&self.volumes, struct csi_volume, v)
		if (v->is_attachable)
			json_push_str(names, v->name);
	return names;
}

char *holdings_delay(const struct csi_volume *v, int64_t *slow_at_ms)
{
	*slow_at_ms = v->call.began_ms + RPC_SLOW_MS;
	return clock_ms() < *slow_at_ms
		       ? NULL
		       : xasprintf("the driver %s does not answer %s", v->driver, v->call.method);
}

/* Calls. */

static void note_unpublishing(struct holding *h, const char *error)
{
	struct err e;
	if (!error && records_remove(h->dir, PUBLISHED, &e) == 0) {
		holding_free(h);
		return;
	}
	h->may_be_published = true;
	str_set(&h->error, error ? error : e.text);
	h->retry_at_ms = clock_ms() + backoff_next(&h->backoff, 250, RETRY_MAX_MS);
}

/* No pod is left to report it on. */
static void note_unstaging(struct csi_volume *v, const char *error)
{
	struct err e;
	if (!error && records_remove(v->dir, STAGED, &e) == 0) {
		v->may_be_staged = false;
		v->backoff = (struct backoff){ 0 };
		return;
	}
	auto_free char *text =
		xasprintf("UnmountDevice failed for volume \"%s\": %s", v->name, error ? error : e.text);
	if (v->backoff.failures % 10 == 0) {
		log_warn("%s", text);
		writes_node_event(true, "FailedUnmount", text);
	}
	v->retry_at_ms = clock_ms() + backoff_next(&v->backoff, 250, RETRY_MAX_MS);
}

static void on_reply(void *arg, json *reply, const char *error)
{
	struct csi_volume *v = arg;
	struct holding *h = TAKE(v->subject);
	if (v->is_undoing && h) {
		note_unpublishing(h, error);
	} else if (v->is_undoing) {
		note_unstaging(v, error);
	} else {
		*(h ? &h->is_published : &v->is_staged) = reply;
		str_set(h ? &h->error : &v->error, error);
	}
	self.on_news(NULL);
	review_soon();
}

static void call(struct csi_volume *v, struct holding *h, json *driver, const char *method, json *request)
{
	v->subject = h;
	v->is_undoing = text_starts(method, "NodeUn");
	json_put_str(request, "handle", v->handle);
	rpc_start(&v->call, &(struct rpc_order){ json_str(driver, "endpoint"), &csi__v1__node__descriptor,
						 method, request, CALL_MS, on_reply, v });
}

static json *record_of(const struct csi_volume *v)
{
	json *record = json_new_object();
	json_put_str(record, "driverName", v->driver);
	json_put_str(record, "volumeHandle", v->handle);
	return record;
}

int holdings_stage(struct holding *h, json *driver, json *request, struct err *e)
{
	struct csi_volume *v = h->volume;
	auto_json json *record = record_of(v);
	auto_free char *path = xasprintf("%s/" STAGED, v->dir);
	json_put_str(record, "attachable", v->is_attachable ? "true" : "false");
	int r = v->may_be_staged ? 0 : records_save(v->dir, record, e);
	v->may_be_staged = r == 0;
	/* Not a look at it: it may be a mount that hangs. */
	if (r == 0 && mkdir(path, 0750) < 0 && errno != EEXIST)
		r = err_set(e, -errno, "create %s", path);
	json_put_str(request, "stagingPath", path);
	if (r == 0)
		call(v, NULL, driver, "NodeStageVolume", request);
	return r;
}

void holdings_publish(struct holding *h, json *driver, json *request)
{
	json_put_format(request, "path", "%s/" PUBLISHED, h->dir);
	if (h->volume->is_staged)
		json_put_format(request, "stagingPath", "%s/" STAGED, h->volume->dir);
	h->may_be_published = true;
	h->is_published = false;
	call(h->volume, h, driver, "NodePublishVolume", request);
}

struct holding *holdings_take(const struct holding_order *order, struct err *e)
{
	auto_free char *pod_dir = layout_pod_dir(order->uid);
	auto_free char *dir = xasprintf("%s/volumes/" LAYOUT_CSI_VOLUMES "/%s", pod_dir, order->name);
	struct csi_volume *v = volume_for(order->driver, order->handle);
	struct holding *h = map_get(&v->holdings, dir);
	auto_json json *record = record_of(v);
	json_put_str(record, "specVolID", order->name);
	json_put_str(record, "nodeName", settings.node_name);
	json_put_str(record, "volumeLifecycleMode", order->is_inline ? "Ephemeral" : "Persistent");
	json_put_str(record, "attachmentID", order->attachment);
	if (!h && records_save(dir, record, e) == 0)
		h = holding_new(v, order->uid, dir);
	if (h)
		h->is_released = false;
	if (h && order->attachment && !TAKE_LEAVING(v->is_attachable, true))
		self.on_use(NULL);
	return h;
}

/* Undoing. */

static bool is_due(int64_t due_ms)
{
	self.next_ms = due_ms > clock_ms() ? MIN(self.next_ms, due_ms) : self.next_ms;
	return due_ms <= clock_ms();
}

static void undo(struct csi_volume *v, struct holding *h)
{
	json *driver = registry_driver(v->driver);
	auto_free char *absence = xasprintf(HOLDINGS_NO_DRIVER, v->driver);
	auto_json json *request = json_new_object();
	json_put_format(request, "path", "%s/%s", h ? h->dir : v->dir, h ? PUBLISHED : STAGED);
	*(h ? &h->is_published : &v->is_staged) = false;
	if (h && !h->may_be_published)
		note_unpublishing(h, NULL);
	else if (driver)
		call(v, h, driver, h ? "NodeUnpublishVolume" : "NodeUnstageVolume", request);
	else if (h)
		note_unpublishing(h, absence);
	else
		note_unstaging(v, absence);
}

/* Returns whether nothing is left of it. */
static bool tend(struct csi_volume *v)
{
	map_each(&v->holdings, struct holding, h)
		if (rpc_is_idle(&v->call) && h->is_released && is_due(h->retry_at_ms))
			undo(v, h);
	if (rpc_is_idle(&v->call) && !map_count(&v->holdings) && v->may_be_staged && is_due(v->retry_at_ms))
		undo(v, NULL);
	map_each(&v->holdings, struct holding, h)
		is_due(h->retry_at_ms);
	is_due(v->retry_at_ms);
	return rpc_is_idle(&v->call) && !map_count(&v->holdings) && !v->may_be_staged;
}

static void respond(struct inquiry *inquiry)
{
	bool holds_any = false;
	map_each(&self.volumes, struct csi_volume, v) {
		map_each(&v->holdings, struct holding, h) {
			if (!text_equal(h->uid, inquiry->uid))
				continue;
			int64_t slow_at_ms = 0;
			auto_free char *delay = rpc_is_idle(&v->call) ? NULL : holdings_delay(v, &slow_at_ms);
			auto_free char *text =
				xasprintf("UnmountVolume.TearDown failed for volume \"%s\": %s",
					  strrchr(h->dir, '/') + 1,
					  delay      ? delay
					  : h->error ? h->error
						     : "");
			is_due(slow_at_ms);
			holds_any = true;
			if (delay || (h->error && h->backoff.failures)) {
				inquiry_report(inquiry, text);
				return;
			}
		}
	}
	if (!holds_any)
		inquiry_respond(inquiry, NULL);
}

static void review(void *unused)
{
	self.next_ms = INT64_MAX;
	map_each(&self.volumes, struct csi_volume, v) {
		if (!tend(v))
			continue;
		volume_free(v);
		self.on_use(unused);
	}
	map_each(&self.releases, struct inquiry, inquiry)
		respond(inquiry);
	if (self.next_ms < INT64_MAX)
		loop_timer_at(&self.timer, self.next_ms, review, unused);
}

void holdings_review(void *unused)
{
	(void)unused;
	map_each(&self.volumes, struct csi_volume, v) {
		v->retry_at_ms = 0;
		map_each(&v->holdings, struct holding, h)
			h->retry_at_ms = 0;
	}
	review_soon();
}

/* With NULL, those of the pods that this node knows nothing of. */
static void release(void *uid)
{
	map_each(&self.volumes, struct csi_volume, v)
		map_each(&v->holdings, struct holding, h)
			h->is_released |= uid ? text_equal(h->uid, uid) : !home_exists("pods", h->uid);
	review_soon();
}

static void begin(struct inquiry *inquiry)
{
	map_put(&self.releases, inquiry->uid, inquiry);
	release((void *)inquiry->uid);
}

static void end(struct inquiry *inquiry)
{
	map_take(&self.releases, inquiry->uid);
}

const struct topic holdings_topic = { INQUIRY_RELEASE, begin, end };

/* kubelet's record of a stage does not say whether it is attached, so that is assumed. */
static void recall(const char *dir, const char *uid, json *record)
{
	struct csi_volume *v = volume_for(json_str(record, "driverName"), json_str(record, "volumeHandle"));
	if (uid)
		holding_new(v, uid, dir)->may_be_published = true;
	else
		str_set(&v->dir, dir);
	v->may_be_staged |= !uid;
	v->is_attachable |= uid ? json_str_or(record, "attachmentID", NULL) != NULL
				: !json_str_is(record, "attachable", "false");
}

void holdings_start(loop_fn *on_use, loop_fn *on_news)
{
	self.on_use = on_use;
	self.on_news = on_news;
	records_scan(recall);
	if (map_count(&self.volumes))
		loop_timer_in(&self.orphans, ORPHAN_PATIENCE_MS, release, NULL);
}
