#include "supervisor/workers.h"

#include <stdlib.h>
#include <string.h>

#include "base/log.h"
#include "base/text.h"
#include "operator/home.h"
#include "proto/charter.h"
#include "proto/writes.h"
#include "supervisor/revision.h"
#include "supervisor/roster.h"
#include "supervisor/store/store.h"

/*
 * With this many strikes in a row, a deletion is left to a worker that salvages. That
 * loses exit codes, so a SIGKILL counts little, and only before the worker is in charge:
 * it may be the kernel's, for the memory that the manifest takes.
 */
#define STRIKES_MAX 12
#define STRIKES_FOR_A_CRASH 4

/* Machines that keep waking each other, or themselves, are slowed down to one run in this time. */
#define QUICK_WAKE_MS SECONDS(1)
#define QUICK_WAKES_MAX 10

enum { OPTION_UID, OPTION_CONTROLLER, OPTION_MODE };

static struct map workers;
static enum { SERVE_ALL, SERVE_DELETIONS, SERVE_NONE } service;

const struct map *workers_all(void)
{
	return &workers;
}

struct worker *workers_find(const struct controller *controller, const char *uid)
{
	auto_free char *name = charter_worker_name(controller->name, uid);
	return map_get(&workers, name);
}

static bool is_served(bool deleting)
{
	return service == SERVE_ALL || (service == SERVE_DELETIONS && deleting);
}

static bool is_local(const struct worker *w)
{
	return roster_is_local(w->controller, w->journal.uid);
}

json *workers_manifest(const struct worker *w)
{
	json *object = feed_parse(roster_object(w));
	return object ? object : home_load_manifest(w->controller->home, w->journal.uid);
}

static void send_brief(const struct worker *w, const struct feed_object *object)
{
	auto_json json *head = json_new_object();
	json_put_int(head, "revision", w->revision);
	json_put_int(head, "wakes", w->wakes);
	json_put_bool(head, "woken", w->wakes != w->seen_wakes);
	json_put_bool(head, "first", w->seen_revision < 0);
	const char *text = json_text(head);
	auto_free char *body =
		xasprintf("%.*s,\"object\":%s}", (int)strlen(text) - 1, text, object ? object->text : "null");
	ipc_send_text(w->slot.peer, MSG_BRIEF, "", body, strlen(body));
}

static void send_manifest(const struct worker *w)
{
	const struct feed_object *object = roster_object(w);
	const char *query = is_local(w) ? w->controller->local_query : w->controller->query;
	if (!w->slot.peer)
		return;
	if (w->controller->name)
		send_brief(w, object);
	else if (object || w->gone)
		ipc_send_text(w->slot.peer, MSG_MANIFEST, query, object ? object->text : NULL,
			      object ? object->len : 0);
	else if (w->from_disk)
		ipc_send(w->slot.peer, MSG_OFFLINE, query, NULL);
}

/* One worker's life. */

static void worker_free(struct worker *w)
{
	struct roster *roster = w->controller->roster;
	auto_free char *uid = xstrdup(w->journal.uid), *name = charter_worker_name(w->controller->name, uid);
	store_forget(w);
	map_take(&workers, name);
	loop_timer_stop(&w->alarm);
	slot_free(&w->slot);
	journal_remove(&w->journal);
	free(w->uid_option);
	free(w->report);
	free(w->status);
	free(w);
	roster_on_vacancy(roster, uid);
}

static void start(struct worker *w, const char *reason)
{
	if (!is_served(w->deleting))
		return;
	w->outcome = w->outcome == MADE_WAY && !w->object_has_changed ? MADE_WAY : WORKING;
	w->status_is_doubted = w->object_has_changed = w->is_put_off = false;
	loop_timer_stop(&w->alarm);
	slot_start(&w->slot, reason);
}

static void on_alarm(void *arg)
{
	struct worker *w = arg;
	start(w, w->is_put_off ? "woken again and again" : "its sleep is over");
}

static void start_woken(struct worker *w, const char *reason)
{
	int64_t calm_ms = w->slot.started_ms + QUICK_WAKE_MS;
	if (w->is_put_off)
		return;
	w->quick_wakes = clock_ms() < calm_ms ? w->quick_wakes + 1 : 0;
	w->is_put_off = w->quick_wakes > QUICK_WAKES_MAX;
	if (w->is_put_off)
		loop_timer_at(&w->alarm, calm_ms, on_alarm, w);
	else
		start(w, reason);
}

static bool is_at_rest(const struct worker *w)
{
	return (w->outcome == COMPLETED || w->outcome == SLEEPING) && !w->slot.child.pid;
}

/* For a worker at rest: is there more to do? */
static void review(struct worker *w, const char *reason_for_waking)
{
	if (w->deleting && (w->outcome == COMPLETED || w->revision != w->seen_revision))
		start(w, "deleted");
	else if (w->revision != w->seen_revision)
		start(w, "its spec has changed");
	else if (w->wakes != w->seen_wakes || (w->outcome == SLEEPING && w->is_nudged))
		start_woken(w, reason_for_waking ? reason_for_waking : "something has changed meanwhile");
	else if (w->status_is_doubted && is_local(w))
		start(w, "only the patcher had its status");
	else if (w->status_is_doubted && w->object_has_changed)
		start(w, "its status may have been changed");
}

/* For any that has left with a word. May free it. */
static void follow_up(struct worker *w)
{
	if (w->outcome == REMOVED && w->gone)
		worker_free(w);
	else if (w->outcome == MADE_WAY)
		start(w, "it has made way for others");
	else if (is_at_rest(w))
		review(w, NULL);
}

static bool may_start(struct slot *slot)
{
	struct worker *w = (struct worker *)slot;
	if (!seat_take(&w->seat, w->outcome != MADE_WAY))
		return false;
	w->outcome = WORKING;
	w->is_nudged = false;
	return true;
}

static void on_vacated(struct slot *slot)
{
	struct worker *w = (struct worker *)slot;
	seat_leave(&w->seat);
	store_on_exit(w, TAKE_LEAVING(w->has_read_all, false));
}

static bool is_done(struct slot *slot)
{
	return ((struct worker *)slot)->outcome != WORKING;
}

static void on_done(struct slot *slot)
{
	struct worker *w = (struct worker *)slot;
	/* One that went by the disk may have left before its status landed. */
	bool list_has_come = w->from_disk && roster_object(w);
	w->status_is_doubted |= w->from_disk;
	w->from_disk &= !list_has_come;
	w->object_has_changed |= list_has_come;
	if (w->outcome == SLEEPING && w->wake_at_ms)
		loop_timer_at(&w->alarm, w->wake_at_ms, on_alarm, w);
	follow_up(w);
}

static void on_died(struct slot *slot, const char *why, bool killed)
{
	struct worker *w = (struct worker *)slot;
	auto_json json *object = w->gone ? NULL : workers_manifest(w);
	bool loops = slot_is_crash_looping(slot);
	const char *noun = w->controller->name ? "object" : "pod";
	auto_free char *message =
		xasprintf(loops ? "Back-off restarting the %s's worker, which keeps dying: %s"
				: "Restarting the %s's worker: %s",
			  noun, why);
	writes_object_event(object, NULL, true, loops ? "WorkerBackOff" : "WorkerRestarted", message);

	if (slot->backoff.failures == 1)
		w->deletion_strikes = 0;
	if (w->deleting)
		w->deletion_strikes += !killed ? STRIKES_FOR_A_CRASH : !slot->is_in_charge;
	if (w->deletion_strikes >= STRIKES_MAX && !slot->options[OPTION_MODE]) {
		log_about(w->journal.label, LEVEL_WARN, "its deletion goes on without its record and spec");
		slot->options[OPTION_MODE] = "--mode=salvage";
	}
}

/* What happened to its children before our start is not known. */
static bool may_have_missed_news(const struct controller *controller)
{
	return json_count(json_key(controller->charter, "owns")) && roster_is_early(controller->roster);
}

static struct worker *worker_new(const struct controller *controller, const char *uid, json *metadata)
{
	static const struct slot_hooks hooks = { is_done, on_done, on_died, may_start, on_vacated };
	struct worker *w = xcalloc(1, sizeof(*w));
	*w = (struct worker){ .controller = controller,
			      .journal.controller = controller->name,
			      .seat = { .of = controller->seats, .slot = &w->slot },
			      .uid_option = xasprintf("--uid=%s", uid),
			      .wakes = may_have_missed_news(controller),
			      .seen_revision = -1 };
	w->slot = (struct slot){
		.role = controller->role,
		.program = controller->program,
		.options = { [OPTION_UID] = w->uid_option, [OPTION_CONTROLLER] = controller->option },
		.journal = &w->journal,
		.hooks = &hooks
	};
	journal_open(&w->journal, uid, metadata);
	slot_init(&w->slot);
	auto_free char *name = charter_worker_name(controller->name, uid);
	map_put(&workers, name, w);
	return w;
}

void workers_restart(struct worker *w, const char *reason)
{
	if (w->slot.child.pid)
		slot_replace(&w->slot, reason);
	else
		start(w, reason);
}

static void rouse(struct worker *w, const char *reason)
{
	if (is_at_rest(w))
		review(w, reason);
	else if (w->slot.state == SLOT_QUEUED)
		seat_take(&w->seat, true);
}

void workers_nudge(struct worker *w, const char *reason)
{
	w->is_nudged = true;
	rouse(w, reason);
}

void workers_wake(struct worker *w, const char *reason)
{
	w->wakes++;
	send_manifest(w);
	rouse(w, reason);
}

/* What is known of the objects. */

static int64_t revision_for(const struct controller *controller, json *manifest)
{
	if (!controller->name)
		return json_int(manifest, "metadata.generation", 0);
	return manifest ? revision_of(manifest, json_flag(controller->charter, "manages.hasStatus", false))
			: REVISION_GONE;
}

void workers_update(struct worker *w, json *manifest)
{
	json *metadata = json_key(manifest, "metadata");
	bool was_deleting = w->deleting;
	if (metadata && !w->journal.name)
		journal_open(&w->journal, w->journal.uid, metadata);
	w->gone = !metadata;
	w->slot.is_urgent = w->deleting = roster_is_deleting(metadata);
	int64_t before = TAKE_LEAVING(w->revision, revision_for(w->controller, manifest));
	w->object_has_changed |= w->outcome != WORKING;

	send_manifest(w);
	if (w->outcome != WORKING && !w->slot.child.pid)
		follow_up(w);
	else if (w->outcome == WORKING && w->deleting != was_deleting) /* a deletion waits out no back-off */
		start(w, "deleted");
	else if (w->slot.state == SLOT_BACKOFF && w->controller->name && w->revision != before)
		start(w, "its spec has changed");
	else if (w->slot.state == SLOT_EXITED)
		start(w, w->from_disk          ? "found on disk"
			 : is_local(w)         ? "described in a file"
			 : w->controller->name ? "found"
					       : "bound to this node");
}

struct worker *workers_admit(const struct controller *controller, const char *uid, json *metadata,
			     bool deleting)
{
	struct worker *w = workers_find(controller, uid);
	if (w || !is_served(deleting))
		return w;
	if (text_is_name(uid))
		return worker_new(controller, uid, metadata);
	log_warn("no worker is started for UID \"%s\"", uid);
	return NULL;
}

void workers_doubt_statuses(void)
{
	map_each(&workers, struct worker, w) {
		w->status_is_doubted |= w->outcome == COMPLETED || w->outcome == SLEEPING;
		if (is_at_rest(w))
			review(w, NULL);
	}
}

void workers_stop(bool deletions_too, const char *reason)
{
	service = deletions_too ? SERVE_NONE : SERVE_DELETIONS;
	map_each(&workers, struct worker, w)
		if (!is_served(w->deleting))
			slot_stop(&w->slot, reason);
}

/* Over an exec of the supervisor. */

json *workers_bequeath(void)
{
	json *all = json_new_object();
	map_each(&workers, const struct worker, w) {
		json *one = json_put_object(all, w->journal.uid);
		json_put_str(one, "namespace", w->journal.namespace);
		json_put_str(one, "name", w->journal.name);
		json_put(one, "process", slot_describe(&w->slot));
		json_put_str(one, "report", w->report);
		json_put_str(one, "status", w->status);
		json_put_bool(one, "deleting", w->deleting);
		json_put_bool(one, "removed", w->outcome == REMOVED);
		if (w->outcome == COMPLETED && !w->from_disk)
			json_put_int(one, "completedGeneration", w->seen_revision);
	}
	return all;
}

static void inherit(const struct controller *controller, const char *uid, json *one)
{
	struct worker *w = workers_admit(controller, uid, one, false);
	if (!w)
		return;
	slot_inherit(&w->slot, json_key(one, "process"));
	str_set(&w->report, json_str(one, "report"));
	str_set(&w->status, json_str(one, "status"));
	w->deleting = json_flag(one, "deleting", false);
	w->revision = w->seen_revision = json_int(one, "completedGeneration", -1);
	w->outcome = json_flag(one, "removed", false) ? REMOVED : w->seen_revision < 0 ? WORKING : COMPLETED;
}

void workers_inherit(const struct controller *controller, json *inherited)
{
	json_each_key(inherited, entry)
		inherit(controller, entry.key, entry.value);
}

void workers_manage(struct controller *controller)
{
	if (controller->name) {
		controller->option = xasprintf("--controller=%s", controller->name);
		controller->seats = seats_new(controller->max_workers);
	}
	journal_prepare(controller->name);
	controller->roster = roster_start(controller);
	store_start(controller);
}

/* Messages. */

void workers_on_up(struct peer *peer)
{
	struct worker *w = map_get(&workers, peer_name(peer));
	if (w && slot_connect(&w->slot, peer))
		send_manifest(w);
}

static void on_farewell(struct worker *w, json *body)
{
	w->outcome = json_flag(body, "removed", false)           ? REMOVED
		     : json_str_is(body, "rest", REST_SLEEPS)    ? SLEEPING
		     : json_str_is(body, "rest", REST_MAKES_WAY) ? MADE_WAY
								 : COMPLETED;
	/* If each successor were told of the same news, a run that outlasts a turn would never be the last.
	 */
	if (w->outcome == MADE_WAY && !json_flag(body, "stepping", false))
		return;
	w->seen_revision = json_int(body, "generation", -1);
	w->seen_wakes = json_int(body, "wakes", 0);
	w->has_read_all = json_flag(body, "whole", false);
	w->wake_at_ms = json_int(body, "wakeAtMs", 0);
}

void workers_on_message(struct slot *slot, const struct msg *m)
{
	struct worker *w = (struct worker *)slot;
	if (m->type == MSG_STATUS_COPY)
		str_set(&w->status, m->body);
	if (m->type != MSG_TRANSITION && m->type != MSG_REPORT && m->type != MSG_WORKER_DONE) {
		store_on_message(w, m);
		return;
	}
	auto_json json *body = msg_json(m);
	if (!body)
		return;
	if (m->type == MSG_TRANSITION) {
		journal_transition(&w->journal, body);
	} else if (m->type == MSG_REPORT) {
		str_set(&w->report, m->body);
		slot_in_charge(slot);
	} else {
		on_farewell(w, body);
	}
}
