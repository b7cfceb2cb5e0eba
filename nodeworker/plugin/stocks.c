#include "nodeworker/plugin/stocks.h"

#include <stdlib.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/map.h"
#include "base/text.h"
#include "kube/amounts.h"
#include "kube/names.h"
#include "nodeworker/plugin/grpc/desk.h"
#include "nodeworker/plugin/grpc/rpc.h"
#include "podvisor/clock.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define FILE_VERSION 1
#define SERVICE (&v1beta1__device_plugin__descriptor)
#define RESOURCES_MAX 256
#define CALL_MS SECONDS(10)
#define MOURNING_MS SECONDS(300)

struct supplier {
	struct stock stock;
	json *offered; /* its options, until it has listed its devices */
	struct rpc call;
	struct loop_timer retry;
	struct backoff backoff;
	int64_t lost_ms;
};

static struct {
	struct map suppliers; /* by resource */
	char *dir, *file;
	bool may_save;
	loop_fn *on_change;
} self;

static void save(void)
{
	auto_json json *saved = json_new_object();
	struct err e;
	json_put_int(saved, "version", FILE_VERSION);
	map_each(&self.suppliers, struct supplier, s) {
		json *entry = json_put_object(json_put_object(saved, "resources"), s->stock.resource);
		json_put_str(entry, "endpoint", s->stock.endpoint);
		json_share(entry, "devices", s->stock.devices);
	}
	if (self.may_save && json_save(AT_FDCWD, self.file, saved, FILE_DURABLE, &e) < 0)
		log_warn("%s", e.text);
}

/* Takes them over. */
static void set_devices(struct supplier *s, json *devices)
{
	bool is_same = json_object_equal(devices, s->stock.devices);
	json_replace(&s->stock.devices, devices);
	if (!is_same)
		save();
	self.on_change(NULL);
}

static void ask_for_options(void *arg);

static void lose(struct supplier *s, const char *why)
{
	auto_free char *text = xasprintf("the device plugin of %s is away: %s", s->stock.resource, why);
	if (s->stock.options || s->backoff.failures == 4) {
		log_warn("%s", text);
		writes_node_event(true, "FailedDevicePlugin", text);
	}
	str_set(&s->stock.fault, text);
	json_release(&s->stock.options);
	s->lost_ms = s->lost_ms ? s->lost_ms : clock_ms();
	bool is_mourned = clock_ms() < s->lost_ms + MOURNING_MS;
	json *devices = json_new_object();
	json_each_key(is_mourned ? s->stock.devices : NULL, device)
		json_put_bool(devices, device.key, false);
	if (is_mourned)
		loop_timer_in(&s->retry, backoff_next(&s->backoff, 50, SECONDS(10)), ask_for_options, s);
	set_devices(s, devices);
}

static void on_stock(void *arg, json *reply, const char *error)
{
	struct supplier *s = arg;
	if (error) {
		lose(s, error);
		return;
	}
	json *devices = json_new_object();
	json_each(json_key(reply, "devices"), device)
		json_put_bool(devices, json_str_or(device, "id", ""),
			      json_str_is(device, "health", "Healthy"));
	if (!s->stock.options)
		log_info("the device plugin of %s has %zu devices", s->stock.resource, json_count(devices));
	json_replace(&s->stock.options, json_object_get(s->offered));
	str_set(&s->stock.fault, NULL);
	s->lost_ms = 0;
	set_devices(s, devices);
}

static void on_options(void *arg, json *reply, const char *error)
{
	struct supplier *s = arg;
	json_replace(&s->offered, json_object_get(reply));
	if (error)
		lose(s, error);
	else
		rpc_start(&s->call, &(struct rpc_order){ s->stock.endpoint, SERVICE, "ListAndWatch", NULL, 0,
							 on_stock, s });
}

static void ask_for_options(void *arg)
{
	struct supplier *s = arg;
	loop_timer_stop(&s->retry);
	rpc_start(&s->call, &(struct rpc_order){ s->stock.endpoint, SERVICE, "GetDevicePluginOptions", NULL,
						 CALL_MS, on_options, s });
}

static struct supplier *engage(const char *resource, const char *endpoint)
{
	struct supplier *s = map_get(&self.suppliers, resource);
	if (!s) {
		s = xcalloc(1, sizeof(*s));
		s->stock.resource = xstrdup(resource);
		map_put(&self.suppliers, resource, s);
	}
	str_set(&s->stock.endpoint, endpoint);
	json_release(&s->stock.options);
	s->backoff = (struct backoff){ 0 };
	s->lost_ms = 0;
	ask_for_options(s);
	return s;
}

int stocks_register(const char *resource, const char *version, const char *endpoint, struct err *e)
{
	if (!text_equal(version, STOCKS_VERSION))
		return err_msg(e, -EINVAL, "podvisor speaks only " STOCKS_VERSION " with device plugins");
	if (!amounts_is_extended(resource) || names_check_label(resource, "", e) < 0)
		return err_msg(e, -EINVAL,
			       "\"%.300s\" cannot name a resource: use DOMAIN/NAME, outside kubernetes.io",
			       resource);
	if (!stocks_find(resource) && map_count(&self.suppliers) >= RESOURCES_MAX)
		return err_msg(e, -ENOSPC, "the node has %d resources of plugins, and takes no more",
			       RESOURCES_MAX);
	engage(resource, endpoint);
	save();
	return 0;
}

static int on_offer(json *offer, struct err *e)
{
	const char *name = json_str_or(offer, "endpoint", "");
	auto_free char *endpoint = xasprintf("%s/%s", self.dir, name);
	int r = *name ? stocks_register(json_str_or(offer, "resource", ""), json_str(offer, "version"),
					endpoint, e)
		      : err_msg(e, -EINVAL, "it names no socket");
	auto_free char *text = r < 0 ? xasprintf("a device plugin is not registered: %s", e->text) : NULL;
	if (text)
		writes_node_event(true, "FailedPluginRegistration", text);
	return r;
}

const struct stock *stocks_find(const char *resource)
{
	struct supplier *s = map_get(&self.suppliers, resource);
	return s ? &s->stock : NULL;
}

void stocks_count(json *capacity, json *allocatable)
{
	map_each(&self.suppliers, struct supplier, s) {
		size_t healthy = 0;
		json_each_key(s->stock.devices, device)
			healthy += json_flag(device.value, "", false);
		if (capacity)
			json_put_format(capacity, s->stock.resource, "%zu", json_count(s->stock.devices));
		json_put_format(allocatable, s->stock.resource, "%zu", healthy);
	}
}

/* The Node still offers these. Until their plugins come, no container may start as if they only counted. */
static void inherit_from_kubelet(void)
{
	auto_free char *path = xasprintf("%s/kubelet_internal_checkpoint", self.dir);
	auto_free char *nowhere = xasprintf("%s/unregistered.sock", self.dir);
	auto_json json *checkpoint = NULL;
	json_load(AT_FDCWD, path, &checkpoint, &(struct err){ "" });
	json_each_key(json_at(checkpoint, "Data.RegisteredDevices"), entry)
		stocks_register(entry.key, STOCKS_VERSION, nowhere, &(struct err){ "" });
}

void stocks_start(loop_fn *on_change)
{
	static struct desk desk = { .service = &v1beta1__registration__descriptor,
				    .method = "Register",
				    .serve = on_offer };
	auto_json json *saved = NULL;
	struct err e;
	self.on_change = on_change;
	self.dir = xasprintf("%s/device-plugins", settings.root_dir);
	self.file = xasprintf("%s/device-plugins.json", settings.state_dir);
	json_load(AT_FDCWD, self.file, &saved, &e);
	self.may_save = json_int(saved, "version", 0) <= FILE_VERSION;
	json_each_key(self.may_save ? json_key(saved, "resources") : NULL, entry)
		engage(entry.key, json_str_or(entry.value, "endpoint", ""))->stock.devices =
			json_object_get(json_key(entry.value, "devices"));
	if (!saved)
		inherit_from_kubelet();
	if (desk_open(&desk, self.dir, "kubelet.sock", &e) < 0)
		log_warn("no device plugin can register: %s", e.text);
}
