/*
 * /metrics: podvisor's own figures
 */
#include "gateway/ask.h"
#include "gateway/usage/exposition.h"
#include "gateway/usage/routes.h"
#include "https/tally.h"

static void put_labelled(struct buf *out, const char *name, const char *label, const char *text,
			 int64_t value)
{
	exposition_sample(out, name, (struct sample){ { { label, text } }, .value = value });
}

static void put_pods(struct buf *out, json *by_state)
{
	/* So that a series falls to 0 rather than ends. */
	static const char *const usual[] = { "Registered", "Volumes",  "Pulling",   "Sandbox", "Initializing",
					     "Running",    "Stopping", "Completed", "Unknown" };
	auto_json json *counts = json_new_object();
	for (size_t i = 0; i < COUNT(usual); i++)
		json_put_int(counts, usual[i], 0);
	json_each_key(by_state, entry)
		json_share(counts, entry.key, entry.value);
	const char *name = "podvisor_pods";
	exposition_head(out, name, "gauge", "Pods on this node, by their worker's state.");
	json_each_key(counts, entry)
		put_labelled(out, name, "state", entry.key, json_int(entry.value, "", 0));
}

static void put_roles(struct buf *out, json *roles)
{
	const char *up = "podvisor_role_up", *restarts = "podvisor_role_restarts_total";
	exposition_head(out, up, "gauge", "Whether the role answered within a second.");
	json_each(roles, role)
		put_labelled(out, up, "role", json_str(role, "role"), json_flag(role, "answers", false));
	exposition_head(out, restarts, "counter", "Restarts of the role's process.");
	json_each(roles, role)
		put_labelled(out, restarts, "role", json_str(role, "role"), json_int(role, "restarts", 0));
}

static void put_plain(struct buf *out, json *measures)
{
	static const struct {
		const char *key, *name, *type, *help;
	} table[] = {
		{ "podStarts", "podvisor_pod_start_duration_seconds", "histogram",
		  "Time from when a new pod was first seen until all its containers had started." },
		{ "workerRestarts", "podvisor_worker_restarts_total", "counter",
		  "Restarts of pods' workers." },
		{ "watches", "podvisor_watches", "gauge", "Queries that the watcher follows." },
		{ "watchResyncs", "podvisor_watch_resyncs_total", "counter",
		  "Lists made again because a watch could not be resumed." },
		{ "watchFailures", "podvisor_watch_failures_total", "counter",
		  "Lists and watches that failed." },
		{ "patches", "podvisor_patch_duration_seconds", "histogram",
		  "Time from a change of status until the API server accepted it, with waits and retries." },
		{ "patchFailures", "podvisor_patch_failures_total", "counter",
		  "Patches of a status that failed." },
		{ "patchBacklog", "podvisor_patch_backlog", "gauge",
		  "Objects whose status or deletion is still to be written." },
	};
	for (size_t i = 0; i < COUNT(table); i++) {
		json *value = json_key(measures, table[i].key);
		if (!value)
			continue;
		exposition_head(out, table[i].name, table[i].type, table[i].help);
		if (json_key(value, "buckets"))
			exposition_histogram(out, table[i].name, value);
		else
			put_labelled(out, table[i].name, NULL, NULL, json_int(value, "", 0));
	}
}

static void put_one(struct buf *out, const char *name, const char *type, const char *help, int64_t value)
{
	exposition_head(out, name, type, help);
	put_labelled(out, name, NULL, NULL, value);
}

static void put_gateway(struct buf *out)
{
	const char *name = "podvisor_gateway_requests_total";
	exposition_head(out, name, "counter", "Requests that the gateway answered, by HTTP status.");
	for (int code = 0; code < TALLY_CODES; code++) {
		/* A rate cannot show the step with which a series begins. */
		bool is_usual = code == 200 || code == 401 || code == 403;
		auto_free char *text = tally.answers[code] || is_usual ? xasprintf("%d", code) : NULL;
		if (text)
			put_labelled(out, name, "code", text, tally.answers[code]);
	}
	put_one(out, "podvisor_gateway_dropped_connections_total", "counter",
		"Connections that were ended for a limit of size, time or number.", tally.dropped);
	put_one(out, "podvisor_gateway_connections", "gauge", "Open connections.", tally.connections);
	put_one(out, "podvisor_gateway_streams", "gauge",
		"Open connections of exec, attach and port-forward.", tally.tunnels);
}

static void on_measures(struct visit *v, json *measures, void *unused)
{
	(void)unused;
	auto_buf struct buf out = { 0 };
	const char *build = "podvisor_build_info";
	exposition_head(&out, build, "gauge", "Always 1, with podvisor's version.");
	put_labelled(&out, build, "version", PODVISOR_VERSION, 1);
	put_pods(&out, json_key(measures, "pods"));
	put_roles(&out, json_key(measures, "roles"));
	put_plain(&out, measures);
	put_gateway(&out);
	visit_reply(v, 200, EXPOSITION_TYPE, out.data, out.len);
}

void usage_serve_metrics(struct visit *v)
{
	json *command = ask_command("metrics");
	ask(v, command, on_measures, NULL, NULL);
}
