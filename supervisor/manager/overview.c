#include "supervisor/manager/overview.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "proto/charter.h"
#include "proto/settings.h"
#include "supervisor/manager/manager.h"
#include "supervisor/roles.h"
#include "supervisor/roster.h"
#include "supervisor/views.h"

/* So that the supervisor neither pauses nor grows for an answer. */
#define PAGE_OBJECTS 250
#define AILING_NAMED_MAX 10

/* Objects. */

char *overview_name(const struct worker *w)
{
	return xasprintf("%s/%s", w->controller->name, w->journal.label);
}

static bool is_called(const struct worker *w, const char *word)
{
	auto_free char *name = overview_name(w);
	return text_equal(word, name) || text_equal(word, w->journal.label) ||
	       text_equal(word, w->journal.name) || text_equal(word, w->journal.uid);
}

/* Of several objects that have had one name, the one that the API server has now. */
int overview_find(const char *word, struct worker **out, struct err *e)
{
	struct worker *found = map_get(workers_all(), word);
	map_each(found ? &(struct map){ 0 } : workers_all(), struct worker, w) {
		if (!is_called(w, word))
			continue;
		auto_free char *name = overview_name(w), *other = found ? overview_name(found) : NULL;
		if (found && !text_equal(name, other))
			return err_msg(e, -EINVAL, "\"%s\" may mean %s or %s", word, other, name);
		found = !found || found->gone ? w : found;
	}
	if (!found)
		return err_msg(e, -ENOENT, "this manager has no object \"%.600s\"", word);
	*out = found;
	return 0;
}

static json *describe_object(const struct worker *w, json **detail)
{
	json *object = view_worker(w, detail);
	bool rests = w->slot.state == SLOT_EXITED;
	json_put_str(object, "controller", w->controller->name);
	json_put_str_or_null(object, "rest",
			     rests && w->outcome == COMPLETED  ? "Completed"
			     : rests && w->outcome == SLEEPING ? "Sleeping"
							       : NULL);
	json_put_int_or_null(object, "wakeInSeconds",
			     loop_timer_running(&w->alarm) ? (w->alarm.due_ms - clock_ms()) / 1000 + 1 : 0);
	return object;
}

json *overview_inspect(const struct worker *w)
{
	json *detail = NULL, *object = describe_object(w, &detail);
	json_share(object, "apiVersion", json_at(w->controller->charter, "manages.apiVersion"));
	json_share(object, "kind", json_at(w->controller->charter, "manages.kind"));
	json_put(object, "detail", detail);
	json_put(object, "transitions", journal_history(&w->journal));
	return object;
}

struct named {
	char *name;
	const struct worker *worker;
};

static int compare_named(const void *a, const void *b)
{
	return strcmp(((const struct named *)a)->name, ((const struct named *)b)->name);
}

json *overview_page(const char *after)
{
	auto_free struct named *rest = xcalloc(map_count(workers_all()) + 1, sizeof(*rest));
	size_t count = 0;
	map_each(workers_all(), const struct worker, w) {
		auto_free char *name = charter_worker_name(w->controller->name, w->journal.uid);
		if (!after || strcmp(name, after) > 0)
			rest[count++] = (struct named){ TAKE(name), w };
	}
	qsort(rest, count, sizeof(*rest), compare_named);

	json *page = json_new_object(), *objects = json_put_array(page, "objects");
	json_put_str_or_null(page, "next", count > PAGE_OBJECTS ? rest[PAGE_OBJECTS - 1].name : NULL);
	for (size_t i = 0; i < count; i++) {
		if (i < PAGE_OBJECTS)
			json_push(objects, describe_object(rest[i].worker, NULL));
		free(rest[i].name);
	}
	return page;
}

/* Controllers. */

static void count(json *counts, const char *key)
{
	json_put_int(counts, key, json_int(json_key(counts, key), "", 0) + 1);
}

static json *describe_controller(const struct member *m, bool with_workers)
{
	json *planned = m->discovery.controller, *described = json_new_object();
	bool is_listing = m->runs && roster_is_early(m->controller.roster);
	const char *obstacle = m->discovery.obstacle   ? m->discovery.obstacle
			       : !m->discovery.charter ? "its kinds are being looked up"
			       : is_listing            ? "its objects have not been listed yet"
						       : NULL;
	json_share(described, "name", json_key(planned, "name"));
	json_share(described, "program", json_key(planned, "program"));
	json_share(described, "apiVersion", json_at(planned, "manages.apiVersion"));
	json_share(described, "kind", json_at(planned, "manages.kind"));
	json_put_str(described, "state", obstacle ? "Waiting" : m->runs ? "Running" : "Standby");
	json_put_str_or_null(described, "waitsFor", obstacle);
	json_share(described, "maxWorkers", json_key(planned, "maxWorkers"));

	json *by_state = json_put_object(described, "byState");
	json *workers = with_workers ? json_put_array(described, "workers") : NULL;
	int64_t objects = 0, live = 0, queued = 0;
	map_each(workers_all(), const struct worker, w) {
		if (w->controller != &m->controller)
			continue;
		objects++;
		live += w->slot.child.pid != 0;
		queued += w->slot.state == SLOT_QUEUED;
		count(by_state, view_state_of(w));
		if (workers && w->slot.child.pid)
			json_push(workers, describe_object(w, NULL));
	}
	json_put_int(described, "objects", objects);
	json_put_int(described, "liveWorkers", live);
	json_put_int(described, "queuedWorkers", queued);
	return described;
}

static json *put_controllers(json *result, bool with_workers)
{
	json *controllers = json_put_array(result, "controllers");
	for (size_t i = 0; manager_member(i); i++)
		json_push(controllers, describe_controller(manager_member(i), with_workers));
	return controllers;
}

json *overview_tree(void)
{
	json *tree = view_tree_of_roles();
	put_controllers(tree, true);
	return tree;
}

/* The status. */

static void put_election(json *status, json *problems)
{
	json *planned = json_key(settings.manager, "election");
	json *election = json_put(status, "election", planned ? json_new_object() : NULL);
	const char *error = json_str(roles[ROLES_PATCHER].pong, "patcher.electionError");
	json_put_bool(status, "leading", manager_leads());
	if (!election)
		return;
	json_put_format(election, "lease", "%s/%s", json_str(planned, "namespace"),
			json_str(planned, "name"));
	json_share(election, "identity", json_key(settings.manager, "identity"));
	json_put_str_or_null(election, "holder", manager_holder());
	if (error)
		view_add_problem(problems, "the election fails: %s", error);
}

static void name_ailing_workers(json *problems)
{
	size_t ailing = 0;
	map_each(workers_all(), const struct worker, w) {
		if (!view_ailment_of(&w->slot) || ++ailing > AILING_NAMED_MAX)
			continue;
		auto_free char *name = overview_name(w);
		view_add_problem(problems, "the worker of %s %s", name, view_ailment_of(&w->slot));
	}
	if (ailing > AILING_NAMED_MAX)
		view_add_problem(problems, "%zu more workers are unwell", ailing - AILING_NAMED_MAX);
}

static void name_refusals(json *problems)
{
	json_each(json_key(roles[ROLES_WATCHER].pong, "watchFaults"), fault)
		view_add_problem(problems, "cannot watch %s: %s", json_str_or(fault, "query", ""),
				 json_str_or(fault, "error", ""));
	json_each(json_key(roles[ROLES_PATCHER].pong, "denied"), denial)
		view_add_problem(problems, "%s", json_str_or(denial, "", ""));
}

json *overview_status(void)
{
	json *status = view_status_of_roles(), *problems = json_key(status, "problems");
	json *watch = json_key(status, "watch");
	bool is_synced = !json_int(watch, "failing", 0);
	json_share(status, "manager", json_key(settings.manager, "name"));
	put_election(status, problems);
	if (json_flag(status, "api.connected", false))
		name_refusals(problems);
	json_each(put_controllers(status, false), controller) {
		if (!json_str(controller, "waitsFor"))
			continue;
		is_synced = false;
		view_add_problem(problems, "controller %s waits: %s", json_str(controller, "name"),
				 json_str(controller, "waitsFor"));
	}
	if (watch) /* the watcher's own is about a node's pods */
		json_put_bool(watch, "synced", is_synced);
	name_ailing_workers(problems);
	json_put_bool(status, "healthy", !json_count(problems));
	return status;
}
