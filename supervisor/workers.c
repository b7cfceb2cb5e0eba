#include "supervisor/workers.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "operator/home.h"
#include "proto/feed.h"
#include "proto/settings.h"
#include "proto/writes.h"

/* After a boot, how long the API server has to say that a pod was deleted meanwhile. */
#define OFFLINE_AFTER_MS SECONDS(3)

/*
 * With this many strikes in a row, a deletion is left to a worker that salvages. That
 * loses exit codes, so a SIGKILL counts little, and only before the worker is in charge:
 * it may be the kernel's, for the memory that the manifest takes.
 */
#define STRIKES_MAX 12
#define STRIKES_FOR_A_CRASH 4

static const struct controller *controller;
static struct feed *server_feed, *local_feed;
static struct map workers; /* by UID */
static struct map mirrors; /* their UIDs, as keys */
static struct loop_timer offline;
static enum { SERVE_ALL, SERVE_DELETIONS, SERVE_NONE } service;

const struct map *workers_all(void)
{
	return &workers;
}

static bool is_served(bool deleting)
{
	return service == SERVE_ALL || (service == SERVE_DELETIONS && deleting);
}

/* NULL if its kind of object has no source. */
static const struct feed *feed_of(const char *uid)
{
	return controller->is_local(uid) ? local_feed : server_feed;
}

static bool is_listed(const char *uid)
{
	return feed_of(uid) && feed_is_synced(feed_of(uid));
}

static const struct feed_object *find_object(const char *uid)
{
	return feed_of(uid) && !map_get(&mirrors, uid) ? map_get(feed_objects(feed_of(uid)), uid) : NULL;
}

static bool is_local(const struct worker *w)
{
	return controller->is_local(w->journal.uid);
}

/* A file that has come back describes a successor. */
static const struct feed_object *object_of(const struct worker *w)
{
	return w->gone || (w->deleting && is_local(w)) ? NULL : find_object(w->journal.uid);
}

json *workers_manifest(const struct worker *w)
{
	json *object = feed_parse(object_of(w));
	return object ? object : home_load_manifest(controller->plural, w->journal.uid);
}

static void send_manifest(const struct worker *w)
{
	const struct feed_object *object = object_of(w);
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

static void admit_local_soon(void);

static void worker_free(struct worker *w)
{
	if (is_local(w))
		admit_local_soon();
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
	bool list_has_come = w->from_disk && object_of(w);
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

static bool is_deleting(json *metadata)
{
	return !metadata || json_str(metadata, "deletionTimestamp");
}

/* metadata is NULL if the object is gone. May free the worker. */
static void update(struct worker *w, json *metadata)
{
	bool was_deleting = w->deleting;
	if (metadata && !w->journal.name)
		journal_open(&w->journal, w->journal.uid, metadata);
	w->gone = !metadata;
	w->slot.is_urgent = w->deleting = is_deleting(metadata);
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

/* NULL if it is to have no worker. */
static struct worker *admit(const char *uid, json *metadata, bool deleting)
{
	struct worker *w = map_get(&workers, uid);
	if (w || !is_served(deleting))
		return w;
	if (text_is_name(uid))
		return worker_new(uid, metadata);
	log_warn("no worker is started for UID \"%s\"", uid);
	return NULL;
}

static void on_no_list(void *unused);

static void on_changed(void *arg, const struct feed_object *object)
{
	if (loop_timer_running(&offline)) /* the list is coming */
		loop_timer_in(&offline, OFFLINE_AFTER_MS, on_no_list, arg);
	auto_json json *manifest = feed_parse(object);
	json *metadata = json_key(manifest, "metadata");
	if (controller->is_mirror(metadata)) {
		map_put(&mirrors, object->uid, &mirrors);
		return;
	}
	struct worker *w = metadata ? admit(object->uid, metadata, is_deleting(metadata)) : NULL;
	if (!w)
		return;
	/* A process that runs may have concluded from the disk; on_done() sees to that. */
	w->from_disk &= w->slot.child.pid != 0;
	update(w, metadata);
}

static void on_gone(void *arg, const char *uid)
{
	(void)arg;
	map_take(&mirrors, uid);
	struct worker *w = map_get(&workers, uid);
	if (w)
		update(w, NULL);
}

static void each_directory(const char *base, void (*visit)(const char *uid))
{
	auto_free char *path = xasprintf("%s/%s", base, controller->plural);
	auto_dir DIR *dir = opendir(path);
	for (const char *uid; dir && (uid = file_next_name(dir));)
		visit(uid);
}

static bool is_known(const char *uid)
{
	return map_get(&workers, uid) || !is_listed(uid) || find_object(uid);
}

/* A directory without an object is what a deletion in our absence left. A worker clears it away. */
static void adopt_orphan(const char *uid)
{
	if (is_known(uid))
		return;
	auto_json json *saved = home_load_manifest(controller->plural, uid);
	struct worker *w = admit(uid, json_key(saved, "metadata"), true);
	if (w)
		update(w, NULL);
}

static void start_from_disk(const char *uid)
{
	const struct worker *known = map_get(&workers, uid);
	if (controller->is_local(uid) || map_get(feed_objects(server_feed), uid) ||
	    (known && (known->from_disk || known->gone)))
		return;
	auto_json json *saved = home_load_manifest(controller->plural, uid);
	json *metadata = json_key(saved, "metadata");
	struct worker *w = admit(uid, metadata, is_deleting(metadata));
	if (!w)
		return;
	w->from_disk = true;
	update(w, metadata);
}

static void on_no_list(void *unused)
{
	(void)unused;
	log_warn("the API server has sent no list of %s; going on with those %s", controller->plural,
		 settings.offline_start ? "on disk" : "that ran in this boot");
	each_directory(settings.run_dir, start_from_disk);
	if (settings.offline_start)
		each_directory(settings.state_dir, start_from_disk);
}

/* A list is complete: what it lacks is gone. */
static void sweep(void)
{
	map_each(&workers, struct worker, w)
		if (!w->gone && is_listed(w->journal.uid) && !object_of(w))
			update(w, NULL);
	each_directory(settings.state_dir, adopt_orphan);
	each_directory(settings.run_dir, adopt_orphan);
	journal_sweep(is_known);
}

static void on_feed_state(void *arg)
{
	(void)arg;
	if (!feed_is_synced(server_feed)) {
		/* What ran in this boot has no reason to wait. */
		each_directory(settings.run_dir, start_from_disk);
		return;
	}
	loop_timer_stop(&offline);
	sweep();
}

/* Objects from files. */

static bool has_namesake(json *metadata)
{
	map_each(&workers, const struct worker, w)
		if (is_local(w) && json_str_is(metadata, "name", w->journal.name) &&
		    text_equal(json_str(metadata, "namespace"), w->journal.namespace))
			return true;
	return false;
}

/* Not before the list is complete, as only then are all predecessors known. */
static void admit_local(void *unused)
{
	(void)unused;
	if (!feed_is_synced(local_feed))
		return;
	map_each(feed_objects(local_feed), const struct feed_object, object) {
		auto_json json *manifest = map_get(&workers, object->uid) ? NULL : feed_parse(object);
		json *metadata = json_key(manifest, "metadata");
		struct worker *w =
			metadata && !has_namesake(metadata) ? admit(object->uid, metadata, false) : NULL;
		if (w)
			update(w, metadata);
	}
}

static void admit_local_soon(void)
{
	static struct loop_timer soon;
	loop_timer_in(&soon, 0, admit_local, NULL);
}

static void on_local_changed(void *unused, const struct feed_object *object)
{
	(void)unused;
	struct worker *w = map_get(&workers, object->uid);
	auto_json json *manifest = w ? feed_parse(object_of(w)) : NULL;
	if (manifest)
		update(w, json_key(manifest, "metadata"));
	admit_local_soon();
}

/*
 * A deletion that has begun is finished, even if the file has come back in our absence. What was
 * rejected before our start goes the same way, since no controller would replace it.
 */
static void resume_deletion(const char *uid)
{
	if (!controller->is_local(uid) || map_get(&workers, uid))
		return;
	auto_json json *saved = home_load_manifest(controller->plural, uid);
	json *metadata = json_key(saved, "metadata");
	bool goes = is_deleting(metadata) || controller->was_rejected(uid);
	struct worker *w = goes ? admit(uid, metadata, true) : NULL;
	if (w)
		update(w, NULL);
}

static void on_local_state(void *unused)
{
	(void)unused;
	if (!feed_is_synced(local_feed))
		return;
	each_directory(settings.state_dir, resume_deletion);
	sweep();
	admit_local_soon();
}

/* A forgotten flag must not cost them their data. */
static void leave_alone(const char *uid)
{
	if (!controller->is_local(uid))
		log_warn("%s/%s came from an API server, and is left as it is", controller->plural, uid);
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
	struct worker *w = admit(uid, one, false);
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
	static const struct feed_handlers handlers = { on_changed, on_gone, on_feed_state };
	static const struct feed_handlers local_handlers = { on_local_changed, on_gone, on_local_state };
	controller = managed;
	local_feed = feed_open(controller->local_query, &local_handlers, NULL);
	if (controller->query) {
		server_feed = feed_open(controller->query, &handlers, NULL);
		loop_timer_in(&offline, OFFLINE_AFTER_MS, on_no_list, NULL);
	} else {
		each_directory(settings.state_dir, leave_alone);
	}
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
