#include "podworker/excess.h"

#include <sys/param.h>

#include "kube/amounts.h"
#include "kube/quantity.h"
#include "podvisor/clock.h"
#include "podworker/paths.h"
#include "proto/footprint.h"
#include "proto/inquiry.h"
#include "proto/settings.h"

#define RESOURCE "ephemeral-storage"
#define PERIOD_MS SECONDS(10)

static struct {
	struct survey survey;
	struct loop_timer timer;
	json *bounds;  /* being measured: [{dirs, bytes, message}] */
	char *verdict; /* of the last that was exceeded */
	bool has_begun;
} self;

static void evict(struct pod *pod, const char *reason, const char *message, int64_t grace_s,
		  bool is_disruption)
{
	struct life *life = &pod->life;
	if (!life->ending && !life->reason && !life_is_over(life) && !op_is_deleting()) {
		op_event(true, NULL, reason, "%s", message);
		life_condemn(life, reason, message);
		life->is_disrupted = is_disruption;
	}
	life_end(life, clock_ms() + MIN(SECONDS(grace_s), pod_grace_ms()));
}

/* Takes the directories over. */
static void add_bound(json *dirs, int64_t bytes, const char *before, const char *after)
{
	auto_json json *own = dirs;
	if (!bytes || !json_count(dirs))
		return;
	auto_free char *limit = quantity_format(bytes);
	json *bound = json_push(self.bounds, json_new_object());
	json_share(bound, "dirs", own);
	json_put_int(bound, "bytes", bytes);
	json_put_format(bound, "message", "%s%s%s. ", before, limit, after);
}

/* In kubelet's order, and its words. */
static void list_bounds(const struct life *life)
{
	json *pod = op_manifest();
	auto_free char *pod_dir = path_pod_dir();
	json_replace(&self.bounds, json_new_array());
	json_each(json_at(pod, "spec.volumes"), volume) {
		auto_free char *before = xasprintf("Usage of EmptyDir volume \"%s\" exceeds the limit \"",
						   json_str_or(volume, "name", ""));
		add_bound(footprint_of_volume(volume, pod_dir),
			  amounts_in(json_key(volume, "emptyDir"), "sizeLimit"), before, "\"");
	}
	add_bound(footprint_of_pod(pod, pod_dir), amounts_stated_limit(pod, RESOURCE),
		  "Pod ephemeral local storage usage exceeds the total limit of containers ", "");
	life_each(life, c) {
		auto_free char *before =
			xasprintf("Container %s exceeded its local ephemeral storage limit \"", c->name);
		if (c->state == CONTAINER_RUNNING)
			add_bound(footprint_of_instance(pod, c->name, c->id),
				  amounts_in(json_at(life_spec(life, c, pod), "resources.limits"), RESOURCE),
				  before, "\"");
	}
}

static void measure(void *life);

static void on_measured(void *life)
{
	json_each(self.bounds, bound)
		if (!self.verdict &&
		    footprint_sum(&self.survey, json_key(bound, "dirs")).used > json_int(bound, "bytes", 0))
			self.verdict = xstrdup(json_str(bound, "message"));
	survey_clear(&self.survey);
	survey_forget(clock_ms() - 3 * PERIOD_MS);
	json_release(&self.bounds);
	if (self.verdict)
		op_wake(NULL);
	else
		loop_timer_in(&self.timer, PERIOD_MS, measure, life);
}

static void measure(void *life)
{
	list_bounds(life);
	json_each(self.bounds, bound)
		footprint_survey(&self.survey, json_key(bound, "dirs"));
	survey_wait(&self.survey, PERIOD_MS, on_measured, life);
}

/* These limits cannot change, so it is decided once. */
static void begin_measuring(struct life *life)
{
	self.has_begun = true;
	if (!settings.isolates_storage || evict_spares(op_manifest()))
		return;
	list_bounds(life);
	if (json_count(self.bounds))
		loop_timer_in(&self.timer, SECONDS(1), measure, life);
	json_release(&self.bounds);
}

void excess_step(struct pod *pod)
{
	auto_json json *order = node_take_eviction();
	if (order)
		evict(pod, json_str_or(order, "reason", EVICT_FOR_ROOM), json_str_or(order, "message", ""),
		      json_int(order, "graceSeconds", INT32_MAX), true);
	if (self.verdict && !pod->life.ending)
		evict(pod, EVICT_FOR_ROOM, self.verdict, EVICT_AT_ONCE_S, false);
	if (!self.has_begun && pod->life.has_sandbox)
		begin_measuring(&pod->life);
}

void excess_end(void)
{
	loop_timer_stop(&self.timer);
	survey_clear(&self.survey);
	survey_forget(INT64_MAX);
	json_release(&self.bounds);
	str_set(&self.verdict, NULL);
}
