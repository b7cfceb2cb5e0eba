#include "supervisor/workers.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/feed.h"
#include "proto/settings.h"
#include "supervisor/slot.h"

struct worker {
	char *uid, *uid_option, *subject;
	struct slot slot;
	struct peer *peer;

	/* The object. */
	int64_t generation;
	bool deleting, gone;

	/* What the last process said before it left. */
	enum { WORKING, COMPLETED, REMOVED } outcome;
	int64_t completed_generation;
};

static const struct controller *controller;
static struct feed *feed;
static struct map workers; /* by UID */
static bool stopping;

static void worker_free(struct worker *w)
{
	if (w->peer)
		peer_set_data(w->peer, NULL);
	map_take(&workers, w->uid);
	free(w->uid);
	free(w->uid_option);
	free(w->subject);
	free(w);
}

static void send_manifest(const struct worker *w)
{
	const struct feed_object *object = w->gone ? NULL : map_get(feed_objects(feed), w->uid);
	if (w->peer)
		ipc_send_text(w->peer, MSG_MANIFEST, controller->query, object ? object->text : NULL,
			      object ? object->len : 0);
}

/* For a worker that has done its work and left: is there more? May free it. */
static void review(struct worker *w)
{
	if (w->outcome == REMOVED && w->gone) {
		worker_free(w);
	} else if (w->outcome == COMPLETED && (w->deleting || w->generation != w->completed_generation)) {
		w->outcome = WORKING;
		slot_start(&w->slot);
	}
}

static bool should_restart(void *arg)
{
	struct worker *w = arg;
	if (w->outcome == WORKING)
		return true;
	review(w);
	return false;
}

static struct worker *worker_new(const char *uid, json *metadata)
{
	const char *namespace = json_str(metadata, "namespace");
	struct worker *w = xcalloc(1, sizeof(*w));
	w->uid = xstrdup(uid);
	w->uid_option = xasprintf("--uid=%s", uid);
	auto_free char *name = xasprintf("%s%s%s", namespace ? namespace : "", namespace ? "/" : "",
					 json_str_or(metadata, "name", uid));
	auto_buf struct buf subject = { 0 };
	text_printable(&subject, name);
	w->subject = buf_take(&subject);
	w->slot = (struct slot){ .program = controller->program,
				 .option = w->uid_option,
				 .subject = w->subject,
				 .should_restart = should_restart,
				 .arg = w };
	map_put(&workers, uid, w);
	return w;
}

static void update(const char *uid, json *metadata)
{
	struct worker *w = map_get(&workers, uid);
	if (stopping || !text_is_name(uid)) {
		log_write(stopping ? LEVEL_DEBUG : LEVEL_WARN, "no worker is started for UID \"%s\"", uid);
		return;
	}
	bool is_new = !w, was_deleting = w && w->deleting;
	if (is_new)
		w = worker_new(uid, metadata);
	w->gone = !metadata;
	w->deleting = w->gone || json_str(metadata, "deletionTimestamp");
	w->generation = json_int(metadata, "generation", 0);

	if (w->slot.child.pid)
		send_manifest(w);
	else if (w->outcome != WORKING)
		review(w);
	else if (is_new || w->deleting != was_deleting) /* a deletion does not wait out a back-off */
		slot_start(&w->slot);
}

static void on_changed(void *arg, const struct feed_object *object)
{
	(void)arg;
	auto_json json *manifest = feed_parse(object);
	if (json_key(manifest, "metadata"))
		update(object->uid, json_key(manifest, "metadata"));
}

static void on_gone(void *arg, const char *uid)
{
	(void)arg;
	if (map_get(&workers, uid))
		update(uid, NULL);
}

/* A directory without an object is what a deletion in our absence left. A worker clears it away. */
static void adopt_orphans(const char *base)
{
	auto_free char *path = xasprintf("%s/%s", base, controller->plural);
	auto_dir DIR *dir = opendir(path);
	for (const char *uid; dir && (uid = file_next_name(dir));)
		if (!map_get(&workers, uid) && !map_get(feed_objects(feed), uid))
			update(uid, NULL);
}

static void on_feed_state(void *arg)
{
	(void)arg;
	if (!feed_is_synced(feed))
		return;
	adopt_orphans(settings.state_dir);
	adopt_orphans(settings.run_dir);
}

void workers_start(const struct controller *managed)
{
	static const struct feed_handlers handlers = { on_changed, on_gone, on_feed_state };
	controller = managed;
	feed = feed_open(controller->query, &handlers, NULL);
}

bool workers_stop(loop_fn *on_stopped)
{
	bool running = false;
	stopping = true;
	map_each(&workers, struct worker, w)
		running |= slot_stop(&w->slot, on_stopped);
	return running;
}

static void on_up(struct peer *peer)
{
	struct worker *w = map_get(&workers, peer_name(peer));
	if (peer_role(peer) != ROLE_WORKER || !w || peer_pid(peer) != w->slot.child.pid)
		return;
	if (w->peer)
		peer_set_data(w->peer, NULL);
	w->peer = peer;
	peer_set_data(peer, w);
	send_manifest(w);
}

static void on_message(struct peer *peer, const struct msg *m)
{
	struct worker *w = peer_data(peer);
	if (!w || m->type != MSG_WORKER_DONE || peer_pid(peer) != w->slot.child.pid)
		return;
	auto_json json *body = msg_json(m);
	if (!body)
		return;
	w->outcome = json_flag(body, "removed", false) ? REMOVED : COMPLETED;
	w->completed_generation = json_int(body, "generation", -1);
}

static void on_down(struct peer *peer)
{
	struct worker *w = peer_data(peer);
	if (w)
		w->peer = NULL;
}

const struct ipc_handlers workers_ipc = { on_up, on_message, on_down };
