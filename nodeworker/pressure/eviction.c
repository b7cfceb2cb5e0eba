#include "nodeworker/pressure/eviction.h"

#include <sys/param.h>

#include "base/cgroupfs.h"
#include "base/log.h"
#include "base/procfs.h"
#include "kube/quantity.h"
#include "nodeworker/affinity.h"
#include "nodeworker/crew.h"
#include "nodeworker/fit.h"
#include "nodeworker/image/collector.h"
#include "nodeworker/ledger.h"
#include "nodeworker/pressure/victims.h"
#include "operator/home.h"
#include "podvisor/clock.h"
#include "proto/footprint.h"
#include "proto/layout.h"
#include "proto/settings.h"
#include "proto/writes.h"

#define CLEAN_UP_MS SECONDS(30)
#define SURVEY_PATIENCE_MS SECONDS(10)
#define RECLAIM_REST_MS SECONDS(60)

const char *const eviction_conditions[] = { [PRESSURE_MEMORY] = "MemoryPressure",
					    [PRESSURE_DISK] = "DiskPressure",
					    [PRESSURE_PIDS] = "PIDPressure" };

static const char *const resources[SIGNAL_COUNT] = {
	[SIGNAL_MEMORY] = "memory",
	[SIGNAL_PODS_MEMORY] = "memory",
	[SIGNAL_NODEFS] = "ephemeral-storage",
	[SIGNAL_NODEFS_INODES] = "inodes",
	[SIGNAL_IMAGEFS] = "ephemeral-storage",
	[SIGNAL_IMAGEFS_INODES] = "inodes",
	[SIGNAL_PIDS] = "pids",
};

static struct {
	loop_fn *look_again;
	struct strain strain;
	struct shortage shortage;
	bool is_busy; /* with images, or with a survey */
	int64_t reclaim_at_ms, next_complaint_ms;
	struct survey survey;
	json *dirs; /* that it measures, by UID */
	char *victim;
	int64_t victim_until_ms;
} self;

static bool counts_inodes(enum signal signal)
{
	return signal == SIGNAL_NODEFS_INODES || signal == SIGNAL_IMAGEFS_INODES;
}

static int64_t usage_of(const char *uid, json *demand)
{
	enum signal signal = self.shortage.signal;
	if (strain_kind(signal) == PRESSURE_DISK) {
		struct disk_usage sum = footprint_sum(&self.survey, json_key(self.dirs, uid));
		return counts_inodes(signal) ? sum.inodes_used : sum.used;
	}
	auto_free char *group =
		layout_pod_cgroup(layout_driver_of(uid), (enum qos)json_int(demand, "qos", 0), uid);
	auto_free char *dir = xasprintf(CGROUPFS "/%s%s", cgroup_is_v2() ? "." : "pids", group);
	int64_t used = signal == SIGNAL_PIDS ? procfs_number(dir, "pids.current", "")
					     : cgroupfs_memory(cgroupfs_own(), group).working_set;
	return MAX(used, 0);
}

static int64_t grace_s_for(json *demand)
{
	int64_t own_s = json_int(demand, "graceSeconds", 0);
	if (!self.shortage.is_soft)
		return MIN(own_s, EVICT_AT_ONCE_S);
	return settings.eviction_grace_s < 0 ? own_s : MIN(own_s, settings.eviction_grace_s);
}

static char *spell(int64_t amount)
{
	bool is_count = counts_inodes(self.shortage.signal) || self.shortage.signal == SIGNAL_PIDS;
	return is_count ? xasprintf("%lld", (long long)amount) : quantity_format(amount);
}

static void evict(const char *uid, json *demand, int64_t used)
{
	const char *resource = resources[self.shortage.signal];
	auto_free char *threshold = spell(self.shortage.threshold),
		       *available = spell(self.shortage.available);
	auto_free char *usage = spell(used), *request = spell(fit_request(demand, resource));
	auto_free char *message =
		xasprintf("The node was low on resource: %s. Threshold quantity: %s, available: %s. "
			  "The pod was using %s, request is %s.",
			  resource, threshold, available, usage, request);
	int64_t grace_s = grace_s_for(demand);
	crew_evict(uid, EVICT_FOR_ROOM, message, grace_s);
	ledger_expect_end(uid, clock_ms() + SECONDS(grace_s));
	str_set(&self.victim, uid);
	self.victim_until_ms = clock_ms() + SECONDS(grace_s) + CLEAN_UP_MS;
}

static json *candidates(void)
{
	ledger_read(true);
	crew_pardon(ledger_has_ended);
	json *pods = ledger_holders();
	json_each_key(pods, pod)
		if (crew_is_evicting(pod.key))
			json_object_object_del(pods, pod.key);
	return pods;
}

static void evict_one(void)
{
	auto_json json *pods = candidates(), *usage = json_new_object();
	const char *resource = resources[self.shortage.signal];
	json_each_key(pods, pod)
		json_put_int(usage, pod.key, usage_of(pod.key, pod.value));
	const char *uid =
		victims_of_pressure(pods, usage, self.shortage.signal == SIGNAL_PIDS ? NULL : resource);
	if (uid)
		evict(uid, json_key(pods, uid), json_int(json_key(usage, uid), "", 0));
	else if (log_is_due(&self.next_complaint_ms))
		log_warn("%s is below its threshold, and no pod can be evicted",
			 signal_names[self.shortage.signal]);
}

/* Disks. */

static void on_surveyed(void *unused)
{
	(void)unused;
	self.is_busy = false;
	if (self.shortage.signal != SIGNAL_COUNT)
		evict_one();
	survey_clear(&self.survey);
	json_release(&self.dirs);
}

static void survey_pods(void)
{
	auto_json json *pods = candidates();
	self.dirs = json_new_object();
	json_each_key(pods, each) {
		auto_free char *pod_dir = layout_pod_dir(each.key);
		auto_json json *pod = home_load_manifest("pods", each.key),
			       *dirs = footprint_of_pod(pod, pod_dir);
		json_each(dirs, dir)
			if (signals_cover(self.shortage.signal, json_str(dir, "")))
				json_push(json_put_array(self.dirs, each.key), json_object_get(dir));
		footprint_survey(&self.survey, json_key(self.dirs, each.key));
	}
	survey_wait(&self.survey, SURVEY_PATIENCE_MS, on_surveyed, NULL);
}

static void on_reclaimed(void *unused)
{
	self.is_busy = false;
	self.reclaim_at_ms = clock_ms() + RECLAIM_REST_MS;
	self.look_again(unused);
}

static void relieve_disk(void)
{
	self.is_busy = true;
	if (clock_ms() >= self.reclaim_at_ms && signals_cover(self.shortage.signal, settings.state_dir))
		collector_reclaim(on_reclaimed);
	else
		survey_pods();
}

/* Rounds. */

/* Its worker leaves when its volumes and its sandbox have gone. */
static bool awaits_victim(void)
{
	if (!self.victim)
		return false;
	ledger_read(false);
	if (clock_ms() < self.victim_until_ms && (crew_has(self.victim) || !ledger_has_ended(self.victim)))
		return true;
	str_set(&self.victim, NULL);
	self.reclaim_at_ms = 0; /* its images may be unused now */
	return false;
}

void eviction_look(void)
{
	struct reading readings[SIGNAL_COUNT];
	bool was_short = self.shortage.signal != SIGNAL_COUNT;
	signals_read(readings);
	self.shortage = strain_update(&self.strain, readings, clock_ms());
	if (was_short && self.shortage.signal == SIGNAL_COUNT && !self.is_busy)
		survey_forget(clock_ms());
	if (awaits_victim() || self.is_busy || self.shortage.signal == SIGNAL_COUNT)
		return;
	auto_free char *message = xasprintf("Attempting to reclaim %s", resources[self.shortage.signal]);
	writes_node_event(true, "EvictionThresholdMet", message);
	if (strain_kind(self.shortage.signal) == PRESSURE_DISK)
		relieve_disk();
	else
		evict_one();
}

void eviction_start(loop_fn *look_again)
{
	self.look_again = look_again;
	self.shortage.signal = SIGNAL_COUNT;
}

bool eviction_feels(enum pressure kind)
{
	return self.strain.is_felt[kind];
}

void eviction_on_departure(void)
{
	if (self.victim && !crew_has(self.victim))
		self.look_again(NULL);
}

json *eviction_refusal(json *pod)
{
	auto_buf struct buf names = { 0 };
	for (enum pressure kind = 0; kind < PRESSURE_COUNT; kind++)
		if (eviction_feels(kind))
			buf_printf(&names, "%s%s", names.len ? " " : "", eviction_conditions[kind]);
	if (!names.len || evict_spares(pod))
		return NULL;
	if (!eviction_feels(PRESSURE_DISK) && !eviction_feels(PRESSURE_PIDS) &&
	    (layout_qos_of(pod) != QOS_BEST_EFFORT ||
	     affinity_bears(pod, "node.kubernetes.io/memory-pressure", "NoSchedule")))
		return NULL;
	auto_free char *message = xasprintf("The node had condition: [%s]. ", names.data);
	return fit_refusal(EVICT_FOR_ROOM, message);
}
