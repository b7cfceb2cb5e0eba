#include "supervisor/roster.h"

#include "base/log.h"
#include "base/text.h"
#include "operator/home.h"
#include "proto/settings.h"

/* After a boot, how long the API server has to say that a pod was deleted meanwhile. */
#define OFFLINE_AFTER_MS SECONDS(3)

static const struct controller *controller;
static struct feed *server_feed, *local_feed;
static struct map mirrors; /* their UIDs, as keys */
static struct loop_timer offline;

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

/* A file that has come back describes a successor. */
const struct feed_object *roster_object(const struct worker *w)
{
	return w->gone || (w->deleting && controller->is_local(w->journal.uid)) ? NULL
										: find_object(w->journal.uid);
}

bool roster_is_deleting(json *metadata)
{
	return !metadata || json_str(metadata, "deletionTimestamp");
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
	struct worker *w =
		metadata ? workers_admit(object->uid, metadata, roster_is_deleting(metadata)) : NULL;
	if (!w)
		return;
	/* A process that runs may have concluded from the disk; on_done() sees to that. */
	w->from_disk &= w->slot.child.pid != 0;
	workers_update(w, metadata);
}

static void on_gone(void *arg, const char *uid)
{
	(void)arg;
	map_take(&mirrors, uid);
	struct worker *w = map_get(workers_all(), uid);
	if (w)
		workers_update(w, NULL);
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
	return map_get(workers_all(), uid) || !is_listed(uid) || find_object(uid);
}

/* A directory without an object is what a deletion in our absence left. A worker clears it away. */
static void adopt_orphan(const char *uid)
{
	if (is_known(uid))
		return;
	auto_json json *saved = home_load_manifest(controller->plural, uid);
	struct worker *w = workers_admit(uid, json_key(saved, "metadata"), true);
	if (w)
		workers_update(w, NULL);
}

static void start_from_disk(const char *uid)
{
	const struct worker *known = map_get(workers_all(), uid);
	if (controller->is_local(uid) || map_get(feed_objects(server_feed), uid) ||
	    (known && (known->from_disk || known->gone)))
		return;
	auto_json json *saved = home_load_manifest(controller->plural, uid);
	json *metadata = json_key(saved, "metadata");
	struct worker *w = workers_admit(uid, metadata, roster_is_deleting(metadata));
	if (!w)
		return;
	w->from_disk = true;
	workers_update(w, metadata);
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
	map_each(workers_all(), struct worker, w)
		if (!w->gone && is_listed(w->journal.uid) && !roster_object(w))
			workers_update(w, NULL);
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
	map_each(workers_all(), const struct worker, w)
		if (controller->is_local(w->journal.uid) && json_str_is(metadata, "name", w->journal.name) &&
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
		auto_json json *manifest = map_get(workers_all(), object->uid) ? NULL : feed_parse(object);
		json *metadata = json_key(manifest, "metadata");
		struct worker *w = metadata && !has_namesake(metadata)
					   ? workers_admit(object->uid, metadata, false)
					   : NULL;
		if (w)
			workers_update(w, metadata);
	}
}

void roster_admit_local(void)
{
	static struct loop_timer soon;
	loop_timer_in(&soon, 0, admit_local, NULL);
}

static void on_local_changed(void *unused, const struct feed_object *object)
{
	(void)unused;
	struct worker *w = map_get(workers_all(), object->uid);
	auto_json json *manifest = w ? feed_parse(roster_object(w)) : NULL;
	if (manifest)
		workers_update(w, json_key(manifest, "metadata"));
	roster_admit_local();
}

/*
 * A deletion that has begun is finished, even if the file has come back in our absence. What was
 * rejected before our start goes the same way, since no controller would replace it.
 */
static void resume_deletion(const char *uid)
{
	if (!controller->is_local(uid) || map_get(workers_all(), uid))
		return;
	auto_json json *saved = home_load_manifest(controller->plural, uid);
	json *metadata = json_key(saved, "metadata");
	bool goes = roster_is_deleting(metadata) || controller->was_rejected(uid);
	struct worker *w = goes ? workers_admit(uid, metadata, true) : NULL;
	if (w)
		workers_update(w, NULL);
}

static void on_local_state(void *unused)
{
	(void)unused;
	if (!feed_is_synced(local_feed))
		return;
	each_directory(settings.state_dir, resume_deletion);
	sweep();
	roster_admit_local();
}

/* A forgotten flag must not cost them their data. */
static void leave_alone(const char *uid)
{
	if (!controller->is_local(uid))
		log_warn("%s/%s came from an API server, and is left as it is", controller->plural, uid);
}

void roster_start(const struct controller *managed)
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
}
