#include "supervisor/roster.h"

#include "base/log.h"
#include "base/text.h"
#include "operator/home.h"
#include "proto/settings.h"
#include "supervisor/store/taps.h"

/* After a boot, how long the API server has to say that a pod was deleted meanwhile. */
#define OFFLINE_AFTER_MS SECONDS(3)

struct roster {
	const struct controller *controller;
	struct feed *server_feed, *local_feed;
	bool has_had_list;  /* the server's */
	struct map mirrors; /* their UIDs, as keys */
	struct loop_timer offline, admission;
};

bool roster_is_local(const struct controller *controller, const char *uid)
{
	return controller->is_local && controller->is_local(uid);
}

bool roster_is_early(const struct roster *roster)
{
	return !roster->has_had_list;
}

/* NULL if its kind of object has no source. */
static const struct feed *feed_of(const struct roster *roster, const char *uid)
{
	return roster_is_local(roster->controller, uid) ? roster->local_feed : roster->server_feed;
}

static bool is_listed(const struct roster *roster, const char *uid)
{
	return feed_of(roster, uid) && feed_is_synced(feed_of(roster, uid));
}

static const struct feed_object *find_object(const struct roster *roster, const char *uid)
{
	const struct feed *feed = feed_of(roster, uid);
	return feed && !map_get(&roster->mirrors, uid) ? map_get(feed_objects(feed), uid) : NULL;
}

/* A file that has come back describes a successor. */
const struct feed_object *roster_object(const struct worker *w)
{
	bool has_left = w->gone || (w->deleting && roster_is_local(w->controller, w->journal.uid));
	return has_left ? NULL : find_object(w->controller->roster, w->journal.uid);
}

bool roster_is_deleting(json *metadata)
{
	return !metadata || json_str(metadata, "deletionTimestamp");
}

static void on_no_list(void *arg);

static void on_changed(void *arg, const struct feed_object *object)
{
	struct roster *roster = arg;
	const struct controller *controller = roster->controller;
	if (loop_timer_running(&roster->offline)) /* the list is coming */
		loop_timer_in(&roster->offline, OFFLINE_AFTER_MS, on_no_list, roster);
	auto_json json *manifest = feed_parse(object);
	json *metadata = json_key(manifest, "metadata");
	if (controller->is_mirror && controller->is_mirror(metadata)) {
		map_put(&roster->mirrors, object->uid, roster);
		return;
	}
	struct worker *w =
		metadata ? workers_admit(controller, object->uid, metadata, roster_is_deleting(metadata))
			 : NULL;
	/* One that has left a selector and comes back is cleaned up first, and then is new. */
	if (!w || (w->gone && controller->name))
		return;
	/* A process that runs may have concluded from the disk; on_done() sees to that. */
	w->from_disk &= w->slot.child.pid != 0;
	workers_update(w, manifest);
}

static void on_gone(void *arg, const char *uid)
{
	struct roster *roster = arg;
	map_take(&roster->mirrors, uid);
	struct worker *w = workers_find(roster->controller, uid);
	if (w)
		workers_update(w, NULL);
}

static void each_directory(struct roster *roster, const char *base,
			   void (*visit)(struct roster *roster, const char *uid))
{
	auto_free char *path = xasprintf("%s/%s", base, roster->controller->home);
	auto_dir DIR *dir = opendir(path);
	for (const char *uid; dir && (uid = file_next_name(dir));)
		visit(roster, uid);
}

static bool is_known(void *arg, const char *uid)
{
	const struct roster *roster = arg;
	return workers_find(roster->controller, uid) || !is_listed(roster, uid) || find_object(roster, uid);
}

static void clear_away(const struct roster *roster, const char *uid, json *saved)
{
	struct worker *w = workers_admit(roster->controller, uid, json_key(saved, "metadata"), true);
	if (w)
		workers_update(w, NULL);
}

/* A directory without an object is what a deletion in our absence left. */
static void adopt_orphan(struct roster *roster, const char *uid)
{
	if (is_known(roster, uid))
		return;
	auto_json json *saved = home_load_manifest(roster->controller->home, uid);
	clear_away(roster, uid, saved);
}

static void start_from_disk(struct roster *roster, const char *uid)
{
	const struct worker *known = workers_find(roster->controller, uid);
	if (roster_is_local(roster->controller, uid) || map_get(feed_objects(roster->server_feed), uid) ||
	    (known && (known->from_disk || known->gone)))
		return;
	auto_json json *saved = home_load_manifest(roster->controller->home, uid);
	json *metadata = json_key(saved, "metadata");
	struct worker *w = workers_admit(roster->controller, uid, metadata, roster_is_deleting(metadata));
	if (!w)
		return;
	w->from_disk = true;
	workers_update(w, saved);
}

static void on_no_list(void *arg)
{
	struct roster *roster = arg;
	log_warn("the API server has sent no list of %s; going on with those %s", roster->controller->home,
		 settings.offline_start ? "on disk" : "that ran in this boot");
	each_directory(roster, settings.run_dir, start_from_disk);
	if (settings.offline_start)
		each_directory(roster, settings.state_dir, start_from_disk);
}

/* A list is complete: what it lacks is gone. */
static void sweep(struct roster *roster)
{
	map_each(workers_all(), struct worker, w)
		if (w->controller == roster->controller && !w->gone && is_listed(roster, w->journal.uid) &&
		    !roster_object(w))
			workers_update(w, NULL);
	each_directory(roster, settings.state_dir, adopt_orphan);
	each_directory(roster, settings.run_dir, adopt_orphan);
	journal_sweep(roster->controller->name, is_known, roster);
}

static void on_feed_state(void *arg)
{
	struct roster *roster = arg;
	if (feed_is_synced(roster->server_feed)) {
		roster->has_had_list = true;
		loop_timer_stop(&roster->offline);
		sweep(roster);
	} else if (!roster->controller->name) { /* what ran in this boot has no reason to wait */
		each_directory(roster, settings.run_dir, start_from_disk);
	}
}

/* Objects from files. */

static bool has_namesake(const struct roster *roster, json *metadata)
{
	map_each(workers_all(), const struct worker, w)
		if (roster_is_local(roster->controller, w->journal.uid) &&
		    json_str_is(metadata, "name", w->journal.name) &&
		    text_equal(json_str(metadata, "namespace"), w->journal.namespace))
			return true;
	return false;
}

/* Not before the list is complete, as only then are all predecessors known. */
static void admit_local(void *arg)
{
	const struct roster *roster = arg;
	if (!feed_is_synced(roster->local_feed))
		return;
	map_each(feed_objects(roster->local_feed), const struct feed_object, object) {
		auto_json json *manifest =
			workers_find(roster->controller, object->uid) ? NULL : feed_parse(object);
		json *metadata = json_key(manifest, "metadata");
		struct worker *w = metadata && !has_namesake(roster, metadata)
					   ? workers_admit(roster->controller, object->uid, metadata, false)
					   : NULL;
		if (w)
			workers_update(w, manifest);
	}
}

static void admit_local_soon(struct roster *roster)
{
	loop_timer_in(&roster->admission, 0, admit_local, roster);
}

void roster_on_vacancy(struct roster *roster, const char *uid)
{
	if (roster_is_local(roster->controller, uid))
		admit_local_soon(roster);
	else if (roster->controller->name && find_object(roster, uid))
		on_changed(roster, find_object(roster, uid));
}

static void on_local_changed(void *arg, const struct feed_object *object)
{
	struct roster *roster = arg;
	struct worker *w = workers_find(roster->controller, object->uid);
	auto_json json *manifest = w ? feed_parse(roster_object(w)) : NULL;
	if (manifest)
		workers_update(w, manifest);
	admit_local_soon(roster);
}

/*
 * A deletion that has begun is finished, even if the file has come back in our absence. What was
 * rejected, or stopped for a shutdown, before our start goes the same way, since no controller would replace
 * it.
 */
static void resume_deletion(struct roster *roster, const char *uid)
{
	const struct controller *controller = roster->controller;
	if (!roster_is_local(controller, uid) || workers_find(controller, uid))
		return;
	auto_json json *saved = home_load_manifest(controller->home, uid);
	if (roster_is_deleting(json_key(saved, "metadata")) || controller->was_turned_away(uid))
		clear_away(roster, uid, saved);
}

static void on_local_state(void *arg)
{
	struct roster *roster = arg;
	if (!feed_is_synced(roster->local_feed))
		return;
	each_directory(roster, settings.state_dir, resume_deletion);
	sweep(roster);
	admit_local_soon(roster);
}

/* A forgotten flag must not cost them their data. */
static void leave_alone(struct roster *roster, const char *uid)
{
	if (!roster_is_local(roster->controller, uid))
		log_warn("%s/%s came from an API server, and is left as it is", roster->controller->home,
			 uid);
}

struct roster *roster_start(const struct controller *controller)
{
	static const struct feed_handlers handlers = { on_changed, on_gone, on_feed_state };
	static const struct feed_handlers local_handlers = { on_local_changed, on_gone, on_local_state };
	struct roster *roster = xcalloc(1, sizeof(*roster));
	roster->controller = controller;
	if (controller->local_query)
		roster->local_feed = feed_open(controller->local_query, &local_handlers, roster);
	if (controller->query)
		roster->server_feed = taps_open(controller->query, &handlers, roster);
	else
		each_directory(roster, settings.state_dir, leave_alone);
	if (controller->query && !controller->name)
		loop_timer_in(&roster->offline, OFFLINE_AFTER_MS, on_no_list, roster);
	return roster;
}
