#include "nodeworker/plugin/registry.h"

#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/text.h"
#include "base/trail.h"
#include "nodeworker/plugin/csinode.h"
#include "nodeworker/plugin/grpc/rpc.h"
#include "nodeworker/plugin/stocks.h"
#include "podvisor/clock.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define REGISTRATION (&pluginregistration__registration__descriptor)
#define CSI_NODE (&csi__v1__node__descriptor)
#define CALL_MS SECONDS(10)
#define RETRY_MAX_MS SECONDS(120)
#define RESCAN_MS SECONDS(10) /* without inotify */
#define QUIET_FAILURES 4      /* a socket exists a moment before it listens */
#define DEPTH_MAX 4
#define NAME_MAX_LEN 63

enum { CAN_STAGE = 1, CAN_TELL_WRITERS = 5, CAN_TAKE_GROUP = 6 };

struct plugin {
	char *path, *stamp;
	bool is_listed, was_tried;
	json *info;   /* what it says of itself */
	json *driver; /* on its way to being registered */
	bool is_registered;
	struct rpc call;
	struct loop_timer retry;
	struct backoff backoff;
	char *fault;
};

static struct {
	char *dir;
	struct trail trail;
	struct loop_timer rescan;
	struct map plugins; /* by path */
	json *drivers;      /* by name */
	loop_fn *on_change;
} self;

json *registry_driver(const char *name)
{
	return json_key(self.drivers, name);
}

/* Of two sockets for one driver, the newer counts. The CSINode waits until each has been asked once. */
static void publish(void)
{
	auto_json json *drivers = json_new_object();
	bool is_settled = true;
	map_each(&self.plugins, struct plugin, p) {
		is_settled &= p->was_tried;
		json_share(drivers, json_str_or(p->info, "name", ""), p->is_registered ? p->driver : NULL);
	}
	if (is_settled)
		csinode_list(drivers);
	json_replace(&self.drivers, TAKE(drivers));
	self.on_change(NULL);
}

static void ask_for_info(void *arg);

static void fail(struct plugin *p, const char *why)
{
	auto_free char *text = xasprintf("the plugin at %s is not registered: %s", p->path, why);
	if (p->backoff.failures >= QUIET_FAILURES && !text_equal(text, p->fault)) {
		log_warn("%s", text);
		writes_node_event(true, "FailedPluginRegistration", text);
		str_set(&p->fault, text);
	}
	loop_timer_in(&p->retry, backoff_next(&p->backoff, 25, RETRY_MAX_MS), ask_for_info, p);
	if (!TAKE_LEAVING(p->was_tried, true))
		publish();
}

static void call(struct plugin *p, const ProtobufCServiceDescriptor *service, const char *method,
		 json *request, void (*on_reply)(void *arg, json *reply, const char *error))
{
	const char *socket = service == REGISTRATION ? p->path : json_str(p->driver, "endpoint");
	rpc_start(&p->call, &(struct rpc_order){ socket, service, method, request, CALL_MS, on_reply, p });
}

static void on_notified(void *arg, json *reply, const char *error)
{
	(void)reply;
	if (error)
		log_debug("the plugin at %s: %s", ((struct plugin *)arg)->path, error);
}

/* With NULL it is accepted. */
static void conclude(struct plugin *p, const char *refusal)
{
	auto_json json *outcome = json_new_object();
	json_put_bool(outcome, "isRegistered", !refusal);
	json_put_str(outcome, "error", refusal);
	call(p, REGISTRATION, "NotifyRegistrationStatus", outcome, on_notified);
	if (refusal) {
		p->backoff.failures += QUIET_FAILURES;
		fail(p, refusal);
		return;
	}
	log_info("registered the %s %s", json_str(p->info, "type"), json_str(p->info, "name"));
	p->is_registered = p->was_tried = true;
	publish();
}

static void on_abilities(void *arg, json *reply, const char *error)
{
	struct plugin *p = arg;
	json_each(json_key(reply, "abilities"), ability) {
		int64_t type = json_int(ability, "rpc.type", 0);
		if (type == CAN_STAGE || type == CAN_TAKE_GROUP || type == CAN_TELL_WRITERS)
			json_put_bool(p->driver,
				      type == CAN_STAGE        ? "stages"
				      : type == CAN_TAKE_GROUP ? "takesGroup"
							       : "knowsWriters",
				      true);
	}
	conclude(p, error);
}

static void on_node_info(void *arg, json *reply, const char *error)
{
	struct plugin *p = arg;
	if (!json_str_or(reply, "nodeID", NULL)) {
		conclude(p, error ? error : "NodeGetInfo gives no node id");
		return;
	}
	json_share(p->driver, "nodeID", json_key(reply, "nodeID"));
	json_share(p->driver, "maxVolumes", json_key(reply, "maxVolumes"));
	json_share(p->driver, "topology", json_at(reply, "topology.segments"));
	call(p, CSI_NODE, "NodeGetCapabilities", NULL, on_abilities);
}

static bool speaks_csi_1(json *info)
{
	json_each(json_key(info, "versions"), entry) {
		const char *version = json_str_or(entry, "", "");
		if (text_starts(version + (*version == 'v'), "1."))
			return true;
	}
	return false;
}

static void on_info(void *arg, json *info, const char *error)
{
	struct plugin *p = arg;
	if (error) {
		fail(p, error);
		return;
	}
	const char *name = json_str_or(info, "name", ""), *endpoint = json_str_or(info, "endpoint", p->path);
	endpoint += text_starts(endpoint, "unix://") ? strlen("unix://") : 0;
	json_replace(&p->info, json_object_get(info));
	struct err e;
	if (json_str_is(info, "type", "DevicePlugin")) {
		const char *version =
			json_find(json_key(info, "versions"), "", STOCKS_VERSION) ? STOCKS_VERSION : "";
		conclude(p, stocks_register(name, version, endpoint, &e) < 0 ? e.text : NULL);
	} else if (!json_str_is(info, "type", "CSIPlugin")) {
		conclude(p, "podvisor knows only the types CSIPlugin and DevicePlugin");
	} else if (!text_is_name(name) || strlen(name) > NAME_MAX_LEN) {
		conclude(p, "its name is not 63 letters, digits, dots and dashes at most");
	} else if (!speaks_csi_1(info)) {
		conclude(p, "it speaks no version 1.x of CSI");
	} else {
		json_replace(&p->driver, json_new_object());
		json_put_str(p->driver, "endpoint", endpoint);
		call(p, CSI_NODE, "NodeGetInfo", NULL, on_node_info);
	}
}

static void ask_for_info(void *arg)
{
	call(arg, REGISTRATION, "GetInfo", NULL, on_info);
}

/* Finding the sockets. */

static void plugin_free(struct plugin *p)
{
	if (p->is_registered)
		log_info("the socket of the %s %s has gone", json_str(p->info, "type"),
			 json_str(p->info, "name"));
	map_take(&self.plugins, p->path);
	rpc_cancel(&p->call);
	loop_timer_stop(&p->retry);
	json_release(&p->info);
	json_release(&p->driver);
	free(p->path);
	free(p->stamp);
	free(p->fault);
	free(p);
}

static void note_socket(const char *path)
{
	auto_buf struct buf stamp = { 0 };
	file_stamp(&stamp, path);
	struct plugin *p = map_get(&self.plugins, path);
	if (p && !text_equal(p->stamp, stamp.data))
		plugin_free(TAKE(p));
	if (!p) {
		p = xcalloc(1, sizeof(*p));
		*p = (struct plugin){ .path = xstrdup(path), .stamp = buf_take(&stamp) };
		map_put(&self.plugins, path, p);
		ask_for_info(p);
	}
	p->is_listed = true;
}

static bool is_visible(const char *name)
{
	return *name != '.';
}

static void scan(const char *path, int depth)
{
	trail_follow(&self.trail, path);
	auto_dir DIR *dir = opendir(path);
	for (const char *name; dir && (name = file_next_name(dir));) {
		auto_free char *below = xasprintf("%s/%s", path, name);
		struct stat st;
		if (!is_visible(name) || stat(below, &st) < 0)
			continue;
		if (S_ISSOCK(st.st_mode))
			note_socket(below);
		else if (S_ISDIR(st.st_mode) && depth < DEPTH_MAX)
			scan(below, depth + 1);
	}
}

static void rescan(void *unused)
{
	static int64_t next_complaint;
	struct err e;
	trail_begin(&self.trail);
	scan(self.dir, 0);
	map_each(&self.plugins, struct plugin, p)
		if (!TAKE_LEAVING(p->is_listed, false))
			plugin_free(p);
	publish();
	if (trail_check(&self.trail, &e) == 0)
		return;
	if (log_is_due(&next_complaint))
		log_warn("looking for plugins every 10 s: %s", e.text);
	loop_timer_in(&self.rescan, RESCAN_MS, rescan, unused);
}

void registry_start(loop_fn *on_change)
{
	auto_free char *sockets = xasprintf("%s/plugins", settings.root_dir);
	struct err e;
	self.on_change = on_change;
	self.dir = xasprintf("%s/plugins_registry", settings.root_dir);
	self.trail = (struct trail){ .on_change = rescan, .matters = is_visible };
	/* Drivers' pods have these as hostPaths of the type Directory. */
	auto_free char *pods = xasprintf("%s/pods", settings.root_dir);
	if (file_make_dirs(AT_FDCWD, self.dir, 0750, &e) < 0 ||
	    file_make_dirs(AT_FDCWD, sockets, 0750, &e) < 0 || file_make_dirs(AT_FDCWD, pods, 0750, &e) < 0)
		log_warn("%s", e.text);
	rescan(NULL);
}
