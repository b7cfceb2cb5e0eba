#include "nodeworker/report.h"

#include <string.h>

#include "base/backoff.h"
#include "base/log.h"
#include "base/text.h"
#include "base/trail.h"
#include "kube/cni_config.h"
#include "nodeworker/facts.h"
#include "nodeworker/image/images.h"
#include "nodeworker/plugin/stocks.h"
#include "nodeworker/pressure/eviction.h"
#include "nodeworker/pressure/shutdown.h"
#include "nodeworker/setups.h"
#include "nodeworker/storage/holdings.h"
#include "podvisor/clock.h"
#include "proto/providers.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define MEASURE_MS SECONDS(10)

enum { MEMORY = PRESSURE_MEMORY, DISK = PRESSURE_DISK, PIDS = PRESSURE_PIDS, READY, CONDITION_COUNT };

static struct condition {
	const char *type;
	const char *reason[2], *message[2]; /* when false, and when true */
	bool holds;
	int64_t since_s;
} conditions[CONDITION_COUNT] = {
	[MEMORY] = { .type = "MemoryPressure",
		     .reason = { "KubeletHasSufficientMemory", "KubeletHasInsufficientMemory" },
		     .message = { "enough memory is available", "memory is nearly used up" } },
	[DISK] = { .type = "DiskPressure",
		   .reason = { "KubeletHasNoDiskPressure", "KubeletHasDiskPressure" },
		   .message = { "enough disk space is available", "the disk is nearly full" } },
	[PIDS] = { .type = "PIDPressure",
		   .reason = { "KubeletHasSufficientPID", "KubeletHasInsufficientPID" },
		   .message = { "enough process ids are available", "process ids are nearly used up" } },
	[READY] = { .type = "Ready",
		    .reason = { "KubeletNotReady", "KubeletReady" },
		    .message = { NULL, "podvisor is posting ready status" } },
};

static struct {
	loop_fn *on_info;
	struct loop_timer timer;
	bool bound;
	json *info, *capacity, *extended, *pod_cidrs, *node_info;
	struct err unready;
	struct trail cni_files; /* followed while they make no network */
	bool follows_cni_files;
	struct backoff without_address;
	char *sent;
	int64_t heartbeat_s, heartbeat_ms;
} report;

static const char *message_of(const struct condition *c)
{
	return c->message[c->holds] ? c->message[c->holds] : report.unready.text;
}

static void set_condition(int which, bool holds)
{
	struct condition *c = &conditions[which];
	if (c->since_s && c->holds == holds)
		return;
	bool is_news = c->since_s || which == READY || holds;
	c->holds = holds;
	c->since_s = clock_wall_s();
	if (is_news)
		log_info("%s is %s: %s", c->type, holds ? "True" : "False", message_of(c));
	auto_free char *reason = xasprintf("Node%s", c->reason[holds] + strlen("Kubelet"));
	if (is_news)
		writes_node_event(false, reason, message_of(c));
}

static bool any_name(const char *name)
{
	(void)name;
	return true;
}

static void leave_cni_files(void)
{
	trail_end(&report.cni_files);
	report.follows_cni_files = false;
}

static void on_cni_files(void *unused)
{
	leave_cni_files();
	report_refresh(unused);
}

static void follow_cni_files(void)
{
	auto_free char *bin_dirs = xstrdup(settings.cni_bin_dirs);
	report.follows_cni_files = true;
	report.cni_files.on_change = on_cni_files;
	report.cni_files.matters = any_name;
	trail_begin(&report.cni_files);
	trail_follow(&report.cni_files, settings.cni_conf_dir);
	for (char *rest = bin_dirs, *dir; (dir = strsep(&rest, ":"));)
		trail_follow(&report.cni_files, dir);
}

static bool load_network(void)
{
	auto_json json *network = NULL;
	if (cni_config_load(settings.cni_conf_dir, settings.cni_bin_dirs, &network, &report.unready) < 0)
		err_wrap(&report.unready, -ENOENT, "the pod network is not ready");
	return network != NULL;
}

/* A node may do without for good, so it does not poll. The second look sees what came before the watches. */
static bool has_network(void)
{
	bool found = load_network();
	if (!found && !report.follows_cni_files) {
		follow_cni_files();
		found = load_network();
	}
	if (found)
		leave_cni_files();
	return found;
}

static void measure(void)
{
	eviction_look();
	for (enum pressure kind = 0; kind < PRESSURE_COUNT; kind++)
		set_condition((int)kind, eviction_feels(kind));

	auto_json json *info = json_new_object();
	bool network = has_network();
	json *ips = json_put(info, "ips", facts_addresses());
	if (shutdown_has_begun())
		err_msg(&report.unready, -ESHUTDOWN, "node is shutting down");
	else if (!json_count(ips))
		err_msg(&report.unready, -ENOENT, "this machine has no address; give --node-ip");
	else if (setups_fault())
		err_msg(&report.unready, -ENOEXEC, "%s", setups_fault());
	set_condition(READY, (network || !providers_need_oci()) && json_count(ips) && !setups_fault() &&
				     !shutdown_has_begun());

	json_replace(&report.capacity, facts_capacity());
	setups_put("capacity", report.capacity);
	json_put(info, "allocatable", facts_allocatable(report.capacity));
	json_share(info, "podCIDRs", report.pod_cidrs);
	json_put_bool(info, "networkReady", network);
	json_put_bool(info, "givesTurns", true);
	setups_put_outcomes(info);
	if (!json_object_equal(info, report.info)) {
		json_replace(&report.info, TAKE(info));
		report.on_info(NULL);
	}
}

static void push_address(json *addresses, const char *type, const char *address)
{
	json *entry = json_push(addresses, json_new_object());
	json_put_str(entry, "type", type);
	json_put_str(entry, "address", address);
}

json *report_status(void)
{
	json *status = json_new_object();
	json *capacity = json_put(status, "capacity", json_copy(report.capacity));
	json *allocatable = json_put(status, "allocatable", json_copy(json_key(report.info, "allocatable")));
	json_each_key(report.extended, resource)
		json_put(allocatable, resource.key, json_object_get(resource.value));
	stocks_count(capacity, allocatable);
	auto_json json *in_use = holdings_in_use();
	json_put(status, "volumesInUse", json_count(in_use) ? TAKE(in_use) : NULL);
	json_share(status, "nodeInfo", report.node_info);
	json_put_int(json_put_object(json_put_object(status, "daemonEndpoints"), "kubeletEndpoint"), "Port",
		     settings.port);
	setups_put_handlers(status);
	json_put_bool(json_put_object(status, "features"), "supplementalGroupsPolicy", true);
	auto_json json *images = images_list();
	json_put(status, "images", json_count(images) ? TAKE(images) : NULL);

	json *addresses = json_put_array(status, "addresses");
	json_each(json_key(report.info, "ips"), ip)
		push_address(addresses, "InternalIP", json_str(ip, ""));
	push_address(addresses, "Hostname", settings.node_name);

	for (const struct condition *c = conditions; c < conditions + CONDITION_COUNT; c++) {
		json *entry = json_push(json_put_array(status, "conditions"), json_new_object());
		json_put_str(entry, "type", c->type);
		json_put_str(entry, "status", c->holds ? "True" : "False");
		json_put_str(entry, "reason", c->reason[c->holds]);
		json_put_str(entry, "message", message_of(c));
		json_put_time(entry, "lastHeartbeatTime", report.heartbeat_s);
		json_put_time(entry, "lastTransitionTime", c->since_s);
	}
	return status;
}

static void publish(void)
{
	auto_json json *status = report_status();
	if (text_equal(json_text(status), report.sent) &&
	    clock_ms() - report.heartbeat_ms < settings.node_report_ms)
		return;
	report.heartbeat_s = clock_wall_s();
	report.heartbeat_ms = clock_ms();
	json_replace(&status, report_status());
	str_set(&report.sent, json_text(status));
	writes_status(status);
}

static void on_timer(void *unused)
{
	(void)unused;
	measure();
	if (report.bound)
		publish();
	/* At boot, an address is often a moment away. */
	bool has_address = json_count(json_key(report.info, "ips"));
	loop_timer_in(&report.timer,
		      has_address ? MEASURE_MS
				  : backoff_next(&report.without_address, SECONDS(1), MEASURE_MS),
		      on_timer, NULL);
}

void report_refresh(void *unused)
{
	loop_timer_in(&report.timer, 0, on_timer, unused);
}

void report_extend(json *resources)
{
	if (json_count(resources) + json_count(report.extended) &&
	    !json_object_equal(resources, report.extended))
		report_refresh(NULL);
	json_replace(&report.extended, json_object_get(resources));
}

void report_bind(json *node, const char *path, const char *query)
{
	report.bound = node;
	if (!node)
		return;
	/* A restart of ours is no transition. */
	for (struct condition *c = conditions; c < conditions + CONDITION_COUNT; c++) {
		json *theirs = json_find(json_at(node, "status.conditions"), "type", c->type);
		int64_t since_s = clock_parse(json_str(theirs, "lastTransitionTime"));
		if (since_s && json_str_is(theirs, "status", c->holds ? "True" : "False"))
			c->since_s = since_s;
	}
	writes_bind(json_str(node, "metadata.uid"), path, query, NULL, NULL);
	str_set(&report.sent, NULL);
	report_refresh(NULL);
}

void report_pod_cidrs(json *cidrs)
{
	if (!json_object_equal(cidrs, report.pod_cidrs))
		report_refresh(NULL);
	json_replace(&report.pod_cidrs, json_object_get(cidrs));
}

json *report_info(void)
{
	return report.info;
}

void report_start(loop_fn *on_info)
{
	report.on_info = on_info;
	report.node_info = facts_node_info();
	report.heartbeat_s = clock_wall_s();
	on_timer(NULL);
}
