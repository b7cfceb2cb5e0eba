#include "supervisor/views.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "proto/settings.h"
#include "proto/static_pods.h"
#include "supervisor/host.h"
#include "supervisor/roles.h"
#include "supervisor/stop.h"
#include "supervisor/upgrade.h"

/* A write that has waited this long is no longer just a burst. */
#define BACKLOG_PATIENCE_S 30

static void put_copy(json *object, const char *key, json *value)
{
	json_put(object, key, json_object_get(value));
}

static const char *state_of(const struct worker *w)
{
	return w->journal.state ? w->journal.state : "Unknown";
}

static json *describe_pod(const struct worker *w, bool with_detail)
{
	struct err e;
	auto_json json *report = w->report ? json_parse(w->report, strlen(w->report), &e) : NULL;
	auto_json json *process = slot_describe(&w->slot);
	json *pod = json_new_object();
	json_put_str_or_null(pod, "namespace", w->journal.namespace);
	json_put_str_or_null(pod, "name", w->journal.name);
	json_put_str(pod, "uid", w->journal.uid);
	json_put_str(pod, "state", state_of(w));
	json_put_str_or_null(pod, "stateSince", w->journal.since);
	json_put_age(pod, "stateSeconds", w->journal.since_ms);
	json_put_bool(pod, "deleting", w->deleting);
	json_put_bool(pod, "static", static_is_uid(w->journal.uid));
	put_copy(pod, "warning", json_key(report, "warning"));
	put_copy(pod, "workerPid", json_key(process, "pid"));
	put_copy(pod, "workerState", json_key(process, "state"));
	put_copy(pod, "workerRestarts", json_key(process, "restarts"));
	put_copy(pod, "workerCrashLooping", json_key(process, "crashLooping"));
	put_copy(pod, "workerMemoryBytes", json_key(process, "memoryBytes"));
	put_copy(pod, "workerLastDeath", json_key(process, "lastDeath"));
	json_each_key(with_detail ? json_key(report, "detail") : NULL, entry)
		put_copy(pod, entry.key, entry.value);
	return pod;
}

static int compare_pods(const void *a, const void *b)
{
	static const char *const keys[] = { "namespace", "name", "uid" };
	int order = 0;
	for (size_t i = 0; i < COUNT(keys) && !order; i++)
		order = strcmp(json_str_or(*(json *const *)a, keys[i], ""),
			       json_str_or(*(json *const *)b, keys[i], ""));
	return order;
}

static json *describe_pods(bool with_detail)
{
	json *pods = json_new_array();
	map_each(workers_all(), const struct worker, w)
		json_push(pods, describe_pod(w, with_detail));
	json_object_array_sort(pods, compare_pods);
	return pods;
}

json *view_ps(void)
{
	return describe_pods(false);
}

json *view_tree(void)
{
	const struct slot own = { .role = role_name(ROLE_SUPERVISOR),
				  .state = stop_has_begun() ? SLOT_STOPPING : SLOT_RUNNING,
				  .child.pid = getpid() };
	json *tree = json_new_object();
	json_put(tree, "supervisor", slot_describe(&own));
	json_put(tree, "roles", roles_describe());
	json_put(tree, "pods", describe_pods(true));
	return tree;
}

json *view_inspect(const struct worker *w)
{
	json *pod = describe_pod(w, true);
	json_put(pod, "transitions", journal_history(&w->journal));
	return pod;
}

json *view_pods_by_state(void)
{
	json *by_state = json_new_object();
	map_each(workers_all(), const struct worker, w)
		json_put_int(by_state, state_of(w), json_int(json_key(by_state, state_of(w)), "", 0) + 1);
	return by_state;
}

/* The status. */

static PRINTF(2, 3) void add_problem(json *problems, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	json_push_str(problems, text);
}

/* NULL if the process is well. */
static const char *ailment_of(const struct slot *slot)
{
	return slot_is_crash_looping(slot)        ? "keeps dying"
	       : slot->state == SLOT_UNRESPONSIVE ? "does not answer"
						  : NULL;
}

static void put_connection(json *status, json *problems)
{
	json *watcher = roles[ROLES_WATCHER].pong, *patcher = json_key(roles[ROLES_PATCHER].pong, "patcher");
	const char *error = json_str(watcher, "apiError");
	json *api = json_put(status, "api", watcher ? json_new_object() : NULL);
	if (api) {
		json_put_bool(api, "connected", !error && !settings_standalone());
		json_put_str_or_null(api, "error", error);
	}
	put_copy(status, "watch", json_key(watcher, "watch"));
	put_copy(status, "patcher", patcher);
	json_put_bool(status, "standalone", settings_standalone());
	put_copy(status, "staticPods", json_key(watcher, "staticPods"));

	json_each(json_at(roles[ROLES_GATEWAY].pong, "gateway.faults"), fault)
		add_problem(problems, "%s", json_str_or(fault, "", ""));
	if (error)
		add_problem(problems, "no connection to the API server: %s", error);
	else if (!json_flag(watcher, "watch.synced", true) && !settings_standalone())
		add_problem(problems, "the node's pods are not being watched");
	if (json_int(patcher, "oldestSeconds", 0) > BACKLOG_PATIENCE_S)
		add_problem(problems, "a write has waited for %lld s",
			    (long long)json_int(patcher, "oldestSeconds", 0));
	if (json_int(patcher, "leaseAgeSeconds", 0) > settings.lease_seconds)
		add_problem(problems, "the node's Lease has run out");
}

static void put_processes(json *status, json *problems)
{
	for (const struct role_slot *r = roles; r < roles + roles_count; r++)
		if (ailment_of(&r->slot) || !r->pong)
			add_problem(problems, "the %s %s", r->slot.role,
				    ailment_of(&r->slot) ? ailment_of(&r->slot) : "does not answer");
	json *pods = json_put_object(status, "pods");
	json_put_int(pods, "total", (int64_t)map_count(workers_all()));
	json_put(pods, "byState", view_pods_by_state());
	map_each(workers_all(), const struct worker, w)
		if (ailment_of(&w->slot))
			add_problem(problems, "the worker of %s %s", w->journal.label, ailment_of(&w->slot));
	json_put(status, "roles", roles_describe());
}

json *view_status(void)
{
	json *status = json_new_object(), *problems = json_new_array();
	json_put_str(status, "node", settings.node_name);
	json_put_str(status, "version", PODVISOR_VERSION);
	json_put_str(status, "state",
		     stop_has_begun()         ? "Stopping"
		     : upgrade_is_under_way() ? "Upgrading"
					      : "Running");
	json_put_age(status, "uptimeSeconds", upgrade_started_ms());
	put_connection(status, problems);
	put_processes(status, problems);
	json_put_bool(status, "healthy", !json_count(problems));
	json_put(status, "problems", problems);
	return status;
}
