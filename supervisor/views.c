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

const char *view_state_of(const struct worker *w)
{
	return w->journal.state ? w->journal.state : "Unknown";
}

json *view_worker(const struct worker *w, json **detail)
{
	struct err e;
	auto_json json *report = w->report ? json_parse(w->report, strlen(w->report), &e) : NULL;
	auto_json json *process = slot_describe(&w->slot);
	json *object = json_new_object();
	json_put_str_or_null(object, "namespace", w->journal.namespace);
	json_put_str_or_null(object, "name", w->journal.name);
	json_put_str(object, "uid", w->journal.uid);
	json_put_str(object, "state", view_state_of(w));
	json_put_str_or_null(object, "stateSince", w->journal.since);
	json_put_age(object, "stateSeconds", w->journal.since_ms);
	json_put_bool(object, "deleting", w->deleting);
	put_copy(object, "warning", json_key(report, "warning"));
	put_copy(object, "workerPid", json_key(process, "pid"));
	put_copy(object, "workerState", json_key(process, "state"));
	put_copy(object, "workerRestarts", json_key(process, "restarts"));
	put_copy(object, "workerCrashLooping", json_key(process, "crashLooping"));
	put_copy(object, "workerMemoryBytes", json_key(process, "memoryBytes"));
	put_copy(object, "workerLastDeath", json_key(process, "lastDeath"));
	if (detail)
		*detail = json_object_get(json_key(report, "detail"));
	return object;
}

static json *describe_pod(const struct worker *w, bool with_detail)
{
	auto_json json *detail = NULL;
	json *pod = view_worker(w, with_detail ? &detail : NULL);
	json_put_bool(pod, "static", static_is_uid(w->journal.uid));
	json_each_key(detail, entry)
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

json *view_tree_of_roles(void)
{
	const struct slot own = { .role = role_name(ROLE_SUPERVISOR),
				  .state = stop_has_begun() ? SLOT_STOPPING : SLOT_RUNNING,
				  .child.pid = getpid() };
	json *tree = json_new_object();
	json_put(tree, "supervisor", slot_describe(&own));
	json_put(tree, "roles", roles_describe());
	return tree;
}

json *view_tree(void)
{
	json *tree = view_tree_of_roles();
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
		json_put_int(by_state, view_state_of(w),
			     json_int(json_key(by_state, view_state_of(w)), "", 0) + 1);
	return by_state;
}

/* The status. */

void view_add_problem(json *problems, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	json_push_str(problems, text);
}

const char *view_ailment_of(const struct slot *slot)
{
	return slot_is_crash_looping(slot)        ? "keeps dying"
	       : slot->state == SLOT_UNRESPONSIVE ? "does not answer"
						  : NULL;
}

static void put_connection(json *status, json *problems)
{
	json *watcher = roles[ROLES_WATCHER].pong, *patcher = json_key(roles[ROLES_PATCHER].pong, "patcher");
	/* A manager that stands by, or waits for its kinds, may have nothing to watch. */
	bool is_unused = settings.manager && patcher && !json_int(watcher, "watch.count", 0);
	const char *error = json_str(is_unused ? roles[ROLES_PATCHER].pong : watcher, "apiError");
	json *api = json_put(status, "api", watcher ? json_new_object() : NULL);
	if (api) {
		json_put_bool(api, "connected", !error && !settings_standalone());
		json_put_str_or_null(api, "error", error);
	}
	put_copy(status, "watch", json_key(watcher, "watch"));
	put_copy(status, "patcher", patcher);

	json_each(json_at(roles[ROLES_GATEWAY].pong, "gateway.faults"), fault)
		view_add_problem(problems, "%s", json_str_or(fault, "", ""));
	if (error)
		view_add_problem(problems, "no connection to the API server: %s", error);
	else if (!json_flag(watcher, "watch.synced", true) && !settings_standalone() && !settings.manager)
		view_add_problem(problems, "the node's pods are not being watched");
	if (json_int(patcher, "oldestSeconds", 0) > BACKLOG_PATIENCE_S)
		view_add_problem(problems, "a write has waited for %lld s",
				 (long long)json_int(patcher, "oldestSeconds", 0));
	if (!settings.manager && json_int(patcher, "leaseAgeSeconds", 0) > settings.lease_seconds)
		view_add_problem(problems, "the node's Lease has run out");
}

static void put_roles(json *status, json *problems)
{
	for (const struct role_slot *r = roles; r < roles + roles_count; r++) {
		const char *ailment = view_ailment_of(&r->slot);
		if (ailment || !r->pong)
			view_add_problem(problems, "the %s %s", r->slot.role,
					 ailment ? ailment : "does not answer");
		json_each(json_key(r->pong, "faults"), fault)
			view_add_problem(problems, "%s", json_str_or(fault, "", ""));
	}
	json_put(status, "roles", roles_describe());
}

json *view_status_of_roles(void)
{
	json *status = json_new_object(), *problems = json_put_array(status, "problems");
	json_put_str(status, "version", PODVISOR_VERSION);
	json_put_str(status, "state",
		     stop_has_begun()         ? "Stopping"
		     : upgrade_is_under_way() ? "Upgrading"
					      : "Running");
	json_put_age(status, "uptimeSeconds", upgrade_started_ms());
	put_connection(status, problems);
	put_roles(status, problems);
	return status;
}

json *view_status(void)
{
	json *status = view_status_of_roles(), *problems = json_key(status, "problems");
	json_put_str(status, "node", settings.node_name);
	json_put_bool(status, "standalone", settings_standalone());
	put_copy(status, "staticPods", json_key(roles[ROLES_WATCHER].pong, "staticPods"));
	json *pods = json_put_object(status, "pods");
	json_put_int(pods, "total", (int64_t)map_count(workers_all()));
	json_put(pods, "byState", view_pods_by_state());
	map_each(workers_all(), const struct worker, w)
		if (view_ailment_of(&w->slot))
			view_add_problem(problems, "the worker of %s %s", w->journal.label,
					 view_ailment_of(&w->slot));
	json_put_bool(status, "healthy", !json_count(problems));
	return status;
}
