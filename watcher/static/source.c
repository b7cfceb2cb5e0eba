#include "watcher/static/source.h"

#include <stdio.h>
#include <string.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "proto/settings.h"
#include "proto/writes.h"
#include "watcher/static/shelf.h"

#define MEMORY_VERSION 1
#define QUIET_MS 100            /* changes come in bursts */
#define BURST_MAX_MS SECONDS(1) /* but may not hold a scan up for ever */
#define POLL_MS SECONDS(20)
#define NOTES_SHOWN_MAX 100

static struct {
	struct objects *objects;
	struct shelf shelf;
	struct trail trail;
	struct loop_timer timer;
	int64_t burst_ms; /* when the first change since the last scan came */
	char *memory_path;
	json *remembered; /* the files, as on disk */
} self;

static void recall(void)
{
	auto_json json *memory = NULL;
	struct err e;
	self.memory_path = xasprintf("%s/static-pods.json", settings.state_dir);
	int r = json_load(AT_FDCWD, self.memory_path, &memory, &e);
	if (r == 0 && json_int(memory, "version", 0) != MEMORY_VERSION)
		r = err_msg(&e, -EPROTO, "%s: written by another release of podvisor", self.memory_path);
	if (r < 0 && r != -ENOENT)
		log_warn("going by the static pods' files alone: %s", e.text);
	self.remembered = r == 0 ? json_object_get(json_key(memory, "files")) : json_new_object();
	self.shelf.files = json_object_get(self.remembered);
}

static int remember(struct err *e)
{
	if (json_object_equal(self.shelf.files, self.remembered))
		return 0;
	auto_json json *memory = json_new_object();
	json_put_int(memory, "version", MEMORY_VERSION);
	json_share(memory, "files", self.shelf.files);
	int r = json_save(AT_FDCWD, self.memory_path, memory, FILE_DURABLE, e);
	if (r == 0)
		json_replace(&self.remembered, json_object_get(self.shelf.files));
	return r;
}

static void publish(void)
{
	struct err e;
	json_each_key(self.shelf.pods, pod) {
		const char *text = json_text(pod.value);
		if (objects_list_add(self.objects, (struct span){ text, strlen(text) }, false, &e) < 0)
			log_warn("%s: %s", self.memory_path, e.text);
	}
	objects_list_commit(self.objects, NULL);
}

static void tell_news(json *earlier)
{
	json_each(self.shelf.notes, note) {
		const char *text = json_str(note, "");
		if (json_find(earlier, "", text))
			continue;
		log_warn("static pods: %s", text);
		writes_node_event(true, "StaticPodFile", text);
	}
}

static void scan(void *unused)
{
	auto_json json *earlier = json_object_get(self.shelf.notes);
	struct err e;
	self.burst_ms = 0;
	if (*self.shelf.path)
		trail_begin(&self.trail);
	shelf_scan(&self.shelf, clock_ms());
	int r = remember(&e);
	r = r < 0 ? r : trail_check(&self.trail, &e);
	if (r < 0) {
		err_wrap(&e, r, "looking at %s every %d s", self.shelf.path, (int)(POLL_MS / 1000));
		json_push_str(self.shelf.notes, e.text);
	}
	if (self.shelf.again_ms || r < 0)
		loop_timer_at(&self.timer, self.shelf.again_ms ? self.shelf.again_ms : clock_ms() + POLL_MS,
			      scan, unused);
	publish();
	tell_news(earlier);
}

static void on_change(void *unused)
{
	if (!self.burst_ms)
		self.burst_ms = clock_ms();
	int64_t quiet_ms = clock_ms() + QUIET_MS;
	loop_timer_at(&self.timer, MIN(quiet_ms, self.burst_ms + BURST_MAX_MS), scan, unused);
}

void static_source_start(struct objects *objects)
{
	self.objects = objects;
	self.trail = (struct trail){ .on_change = on_change, .matters = shelf_reads };
	self.shelf = (struct shelf){ .path = settings.static_pod_path,
				     .node_name = settings.node_name,
				     .trail = &self.trail };
	recall();
	scan(NULL);
}

void static_source_describe(json *pong)
{
	if (!*settings.static_pod_path)
		return;
	json *own = json_put_object(pong, "staticPods");
	json_put_str(own, "path", settings.static_pod_path);
	json_put_int(own, "count", (int64_t)json_count(self.shelf.pods));
	json *faults = json_put_array(own, "faults");
	json_each(self.shelf.notes, note)
		if (json_count(faults) < NOTES_SHOWN_MAX)
			json_push(faults, json_object_get(note));
}

int static_source_print(const char *path, const char *node_name)
{
	auto_free char *absolute = file_absolute(NULL, path);
	struct shelf shelf = { .path = absolute, .node_name = node_name };
	shelf_scan(&shelf, clock_ms());
	json_each_key(shelf.pods, pod)
		puts(json_text(pod.value));
	json_each(shelf.notes, note) {
		auto_buf struct buf line = { 0 };
		text_printable(&line, json_str(note, ""));
		fprintf(stderr, "%s\n", buf_str(&line));
	}
	bool failed = json_count(shelf.notes) || fflush(stdout) != 0;
	shelf_free(&shelf);
	return failed;
}
