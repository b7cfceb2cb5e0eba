#include "nodeworker/pressure/shutdown.h"

#include "base/log.h"
#include "nodeworker/crew.h"
#include "nodeworker/fit.h"
#include "nodeworker/ledger.h"
#include "nodeworker/pressure/logind.h"
#include "podvisor/clock.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define POLL_MS 50
/* Of a group's time, for the last status of a pod that has to be killed. */
#define LAST_WORDS_S 1

static struct {
	loop_fn *on_change;
	bool has_begun;
	json *groups, *awaited; /* the second: UIDs as keys */
	size_t next_group;
	int64_t needed_ms, group_ends_ms;
	struct loop_timer timer;
} self;

static void push_group(json *groups, int64_t priority, int64_t ms)
{
	json *group = json_push(groups, json_new_object());
	json_put_int(group, "priority", priority);
	json_put_int(group, "ms", ms);
}

static int by_priority(const void *a, const void *b)
{
	int64_t one = json_int(*(json *const *)a, "priority", 0),
		other = json_int(*(json *const *)b, "priority", 0);
	return (one > other) - (one < other);
}

json *shutdown_groups(void)
{
	json *groups = json_new_array();
	json_each(settings.shutdown_groups, group)
		push_group(groups, json_int(group, "priority", 0),
			   SECONDS(json_int(group, "shutdownGracePeriodSeconds", 0)));
	if (settings.shutdown_ms) {
		push_group(groups, 0, settings.shutdown_ms - settings.shutdown_critical_ms);
		push_group(groups, EVICT_CRITICAL_PRIORITY, settings.shutdown_critical_ms);
	}
	json_object_array_sort(groups, by_priority);
	return groups;
}

/* All that is left below the next group, so that none is missed. A second order cannot lengthen a grace. */
static void begin_group(void)
{
	json *group = json_item(self.groups, self.next_group++),
	     *next = json_item(self.groups, self.next_group);
	int64_t ms = (int64_t)((double)json_int(group, "ms", 0) * (double)logind_patience_ms() /
			       (double)self.needed_ms);
	auto_json json *pods = ledger_holders();
	json_replace(&self.awaited, json_new_object());
	json_each_key(pods, pod) {
		if (json_int(pod.value, "priority", 0) >= json_int(next, "priority", INT64_MAX))
			continue;
		crew_evict(pod.key, EVICT_FOR_SHUTDOWN,
			   "Pod was terminated in response to imminent node shutdown.",
			   ms / 1000 > LAST_WORDS_S ? ms / 1000 - LAST_WORDS_S : 0);
		ledger_expect_end(pod.key, clock_ms() + ms);
		if (self.next_group == 1 ||
		    json_int(pod.value, "priority", 0) >= json_int(group, "priority", 0))
			json_put(self.awaited, pod.key, NULL);
	}
	self.group_ends_ms = clock_ms() + ms;
}

/* A worker leaves when its pod's last status has landed. */
static void advance(void *unused)
{
	ledger_read(false);
	json_each_key(self.awaited, pod)
		if (!crew_has(pod.key) && ledger_has_ended(pod.key))
			json_object_object_del(self.awaited, pod.key);
	bool group_is_over = !json_count(self.awaited) || clock_ms() >= self.group_ends_ms;
	if (group_is_over && self.next_group == json_count(self.groups)) {
		log_info("the shutdown may go on");
		logind_release();
		return;
	}
	if (group_is_over)
		begin_group();
	loop_timer_in(&self.timer, POLL_MS, advance, unused);
}

static void on_logind(bool is_shutting_down)
{
	if (TAKE_LEAVING(self.has_begun, is_shutting_down) == is_shutting_down)
		return;
	const char *news = is_shutting_down ? "The machine is shutting down" : "The shutdown was called off";
	log_info("%s", news);
	writes_node_event(false, "Shutdown", news);
	self.on_change(NULL);
	self.next_group = 0;
	json_release(&self.awaited);
	loop_timer_stop(&self.timer);
	ledger_read(true);
	if (is_shutting_down)
		advance(NULL);
}

void shutdown_start(loop_fn *on_change)
{
	self.on_change = on_change;
	self.groups = shutdown_groups();
	json_each(self.groups, group)
		self.needed_ms += json_int(group, "ms", 0);
	if (self.needed_ms)
		logind_start(self.needed_ms, on_logind);
}

bool shutdown_has_begun(void)
{
	return self.has_begun;
}

json *shutdown_refusal(void)
{
	return self.has_begun ? fit_refusal("NodeShutdown", "Pod was rejected as the node is shutting down.")
			      : NULL;
}
