#include "supervisor/workers.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "operator/home.h"
#include "proto/writes.h"
#include "supervisor/roster.h"

/*
 * With this many strikes in a row, a deletion is left to a worker that salvages. That
 * loses exit codes, so a SIGKILL counts little, and only before the worker is in charge:
 * it may be the kernel's, for the memory that the manifest takes.
 */
#define STRIKES_MAX 12
#define STRIKES_FOR_A_CRASH 4

static const struct controller *controller;
static struct map workers; /* by UID */
static enum { SERVE_ALL, SERVE_DELETIONS, SERVE_NONE } service;

const struct map *workers_all(void)
{
	return &workers;
}

static bool is_served(bool deleting)
{
	return service == SERVE_ALL || (service == SERVE_DELETIONS && deleting);
}

static bool is_local(const struct worker *w)
{
	return controller->is_local(w->journal.uid);
}

json *workers_manifest(const struct worker *w)
{
	json *object = feed_parse(roster_object(w));
	return object ? object : home_load_manifest(controller->plural, w->journal.uid);
}

static void send_manifest(const struct worker *w)
{
	const struct feed_object *object = roster_object(w);
	const char *query = is_local(w) ? controller->local_query : controller->query;
	if (!w->slot.peer)
		return;
	if (object || w->gone)
		ipc_send_text(w->slot.peer, MSG_MANIFEST, query, object ? object->text : NULL,
			      object ? object->len : 0);
	else if (w->from_disk)
		ipc_send(w->slot.peer, MSG_OFFLINE, query, NULL);
}

/* One worker's life. */

static void worker_free(struct worker *w)
{
	if (is_local(w))
		roster_admit_local();
	map_take(&workers, w->journal.uid);
	slot_free(&w->slot);
	journal_remove(&w->journal);
	free(w->uid_option);
	free(w->report);
	free(w->status);
	free(w);
}

static void start(struct worker *w, const char *reason)
{
	if (!is_served(w->deleting))
		return;
	w->outcome = WORKING;
	w->status_is_doubted = w->object_has_changed = false;
	slot_start(&w->slot, reason);
}

/* For a worker that has done its work and left: is there more? May free it. */
static void review(struct worker *w)
{
	if (w->outcome == REMOVED && w->gone)
		worker_free(w);
	else if (w->outcome == COMPLETED && w->deleting)
		start(w, "deleted");
	else if (w->outcome == COMPLETED && w->generation != w->completed_generation)
		start(w, "its spec has changed");
	else if (w->outcome == COMPLETED && w->status_is_doubted && is_local(w))
		start(w, "only the patcher had its status");
	else if (w->outcome == COMPLETED && w->status_is_doubted && w->object_has_changed)
		start(w, "its status may have been changed");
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
	review(w);
}

static void on_died(struct slot *slot, const char *why, bool killed)
{
	struct worker *w = (struct worker *)slot;
	auto_json json *object = w->gone ? NULL : workers_manifest(w);
	bool loops = slot_is_crash_looping(slot);
	auto_free char *message =
		xasprintf(loops ? "Back-off restarting the pod's worker, which keeps dying: %s"
				: "Restarting the pod's worker: %s",
			  why);
	writes_object_event(object, NULL, true, loops ? "WorkerBackOff" : "WorkerRestarted", message);

	if (slot->backoff.failures == 1)
		w->deletion_strikes = 0;
	if (w->deleting)
		w->deletion_strikes += !killed ? STRIKES_FOR_A_CRASH : !slot->is_in_charge;
	if (w->deletion_strikes >= STRIKES_MAX && !slot->options[1]) {
		log_about(w->journal.label, LEVEL_WARN, "its deletion goes on without its record and spec");
		slot->options[1] = "--mode=salvage";
	}
}

static struct worker *worker_new(const char *uid, json *metadata)
{
	static const struct slot_hooks hooks = { is_done, on_done, on_died };
	struct worker *w = xcalloc(1, sizeof(*w));
	w->uid_option = xasprintf("--uid=%s", uid);
	w->slot = (struct slot){ .role = controller->role,
				 .options = { w->uid_option },
				 .journal = &w->journal,
				 .hooks = &hooks };
	journal_open(&w->journal, uid, metadata);
	slot_init(&w->slot);
	map_put(&workers, uid, w);
	return w;
}

void workers_restart(struct worker *w, const char *reason)
{
	if (w->slot.child.pid)
		slot_replace(&w->slot, reason);
	else
		start(w, reason);
}

/* What is known of the objects. */

void workers_update(struct worker *w, json *metadata)
{
	bool was_deleting = w->deleting;
	if (metadata && !w->journal.name)
		journal_open(&w->journal, w->journal.uid, metadata);
	w->gone = !metadata;
	w->slot.is_urgent = w->deleting = roster_is_deleting(metadata);
	w->generation = json_int(metadata, "generation", 0);
	w->object_has_changed |= w->outcome != WORKING;

	send_manifest(w);
	if (w->outcome != WORKING && !w->slot.child.pid)
		review(w);
	else if (w->outcome == WORKING && w->deleting != was_deleting) /* a deletion waits out no back-off */
		start(w, "deleted");
	else if (w->slot.state == SLOT_EXITED)
		start(w, w->from_disk  ? "found on disk"
			 : is_local(w) ? "described in a file"
				       : "bound to this node");
}

struct worker *workers_admit(const char *uid, json *metadata, bool deleting)
{
	struct worker *w = map_get(&workers, uid);
	if (w || !is_served(deleting))
		return w;
	if (text_is_name(uid))
		return worker_new(uid, metadata);
	log_warn("no worker is started for UID \"%s\"", uid);
	return NULL;
}

void workers_doubt_statuses(void)
{
	map_each(&workers, struct worker, w) {
		w->status_is_doubted |= w->outcome == COMPLETED;
		if (w->outcome == COMPLETED && !w->slot.child.pid)
			review(w);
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
			json_put_int(one, "completedGeneration", w->completed_generation);
	}
	return all;
}

static void inherit(const char *uid, json *one)
{
	struct worker *w = workers_admit(uid, one, false);
	if (!w)
		return;
	slot_inherit(&w->slot, json_key(one, "process"));
	str_set(&w->report, json_str(one, "report"));
	str_set(&w->status, json_str(one, "status"));
	w->deleting = json_flag(one, "deleting", false);
	w->generation = w->completed_generation = json_int(one, "completedGeneration", -1);
	w->outcome = json_flag(one, "removed", false) ? REMOVED
		     : w->completed_generation < 0    ? WORKING
						      : COMPLETED;
}

void workers_start(const struct controller *managed, json *inherited)
{
	controller = managed;
	roster_start(managed);
	json_each_key(inherited, entry)
		inherit(entry.key, entry.value);
}

/* Messages. */

void workers_on_up(struct peer *peer)
{
	struct worker *w = map_get(&workers, peer_name(peer));
	if (w && slot_connect(&w->slot, peer))
		send_manifest(w);
}

void workers_on_message(struct slot *slot, const struct msg *m)
{
	struct worker *w = (struct worker *)slot;
	if (m->type == MSG_STATUS_COPY)
		str_set(&w->status, m->body);
	auto_json json *body = m->type == MSG_PONG || m->type == MSG_STATUS_COPY ? NULL : msg_json(m);
	if (!body)
		return;
	if (m->type == MSG_TRANSITION) {
		journal_transition(&w->journal, body);
	} else if (m->type == MSG_REPORT) {
		str_set(&w->report, m->body);
		slot_in_charge(slot);
	} else if (m->type == MSG_WORKER_DONE) {
		w->outcome = json_flag(body, "removed", false) ? REMOVED : COMPLETED;
		w->completed_generation = json_int(body, "generation", -1);
	}
}
