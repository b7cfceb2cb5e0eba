#include "nodeworker/image/collector.h"

#include <inttypes.h>

#include "base/log.h"
#include "nodeworker/image/errands.h"
#include "nodeworker/image/images.h"
#include "podvisor/clock.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define PERIOD_MS SECONDS(300)

static struct {
	struct loop_timer next;
	struct errand *errand;
	loop_fn *on_reclaimed;
	bool check_again, failed_before, was_full;
} self;

/* As with kubelet, a single failure is not yet worth ImageGCFailed. */
static void note_outcome(const char *failure)
{
	if (failure)
		log_warn("%s", failure);
	if (failure && self.failed_before)
		writes_node_event(true, "ImageGCFailed", failure);
	self.failed_before = failure;
}

static void on_answer(void *unused, json *answer)
{
	(void)unused;
	self.errand = NULL;
	int64_t wanted = json_int(answer, "result.wantedBytes", 0),
		freed = json_int(answer, "result.freedBytes", 0);
	auto_free char *shortfall = NULL;
	if (freed < wanted) {
		shortfall = xasprintf(
			"Failed to garbage collect required amount of images. Attempted to free %" PRId64
			" bytes, but only found %" PRId64 " bytes eligible to free.",
			wanted, freed);
		writes_node_event(true, "FreeDiskSpaceFailed", shortfall);
	}
	note_outcome(json_str_or(answer, "error", shortfall));
	if (TAKE_LEAVING(self.check_again, false))
		collector_check();
}

static void collect(void *unused)
{
	(void)unused;
	loop_timer_in(&self.next, PERIOD_MS, collect, NULL);
	if (self.errand)
		return;
	auto_json json *request = json_new_object();
	json_put_str(request, "errand", "collect");
	json_put_bool(request, "wasFull", TAKE_LEAVING(self.was_full, false));
	struct err e;
	self.errand = errands_start(request, on_answer, NULL, &e);
	if (!self.errand)
		note_outcome(e.text);
}

void collector_start(void)
{
	if (settings.image_gc_high_percent < 100 || settings.image_max_age_ms)
		loop_timer_in(&self.next, PERIOD_MS, collect, NULL);
	collector_check();
}

void collector_note_full(void)
{
	self.was_full = true;
}

void collector_check(void)
{
	if (!loop_timer_running(&self.next))
		return;
	struct err e;
	const struct store *store = images_store(&e);
	self.check_again = self.errand;
	if (!self.errand && store &&
	    store_excess(store, settings.image_gc_high_percent, settings.image_gc_low_percent, self.was_full))
		collect(NULL);
}

static void on_reclaimed(void *unused, json *answer)
{
	if (json_str(answer, "error"))
		log_warn("%s", json_str(answer, "error"));
	self.on_reclaimed(unused);
}

void collector_reclaim(loop_fn *fn)
{
	static struct loop_timer soon;
	auto_json json *request = json_new_object();
	json_put_str(request, "errand", "collect");
	json_put_bool(request, "all", true);
	self.on_reclaimed = fn;
	if (!errands_start(request, on_reclaimed, NULL, &(struct err){ "" }))
		loop_timer_in(&soon, 0, fn, NULL);
}
