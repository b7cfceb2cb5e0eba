#include "podworker/pod.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/procfs.h"
#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/allotment.h"
#include "podworker/choice.h"
#include "podworker/entry.h"
#include "podworker/excess.h"
#include "podworker/paths.h"
#include "podworker/probe/checks.h"
#include "podworker/record.h"
#include "podworker/sources.h"
#include "podworker/status.h"
#include "podworker/support.h"
#include "podworker/volume/volumes.h"
#include "proto/settings.h"

#define GRACE_MAX_S INT32_MAX /* the API takes any 64-bit number, which ms would overflow */

bool pod_sandbox_stands(void)
{
	return !choice_provider()->sandbox_is_up || choice_provider()->sandbox_is_up(choice_pod());
}

/* Compare the record with this boot. */
static void reconcile_boot(struct life *life)
{
	auto_free char *boot_id = file_first_line(PROCFS_BOOT_ID);
	auto_free char *marker = path_sandbox_marker();
	bool same_boot = life->boot_id && text_equal(life->boot_id, boot_id);
	if (!life->start_s)
		life->start_s = clock_wall_s();
	if (!same_boot) {
		int64_t age_s = clock_wall_s() - life->start_s;
		life->start_ms = clock_ms() - SECONDS(age_s > 0 ? age_s : 0);
		str_set(&life->boot_id, boot_id);
	}
	if (same_boot && (!life->has_sandbox || (file_exists(AT_FDCWD, marker) && pod_sandbox_stands())))
		return;
	if (life->has_sandbox && !life->ending)
		op_event(false, NULL, "SandboxChanged", "The pod's sandbox is gone");
	life_sandbox_lost(life, clock_ms());
}

static void add_tasks(struct pod *pod)
{
	while (pod->task_count < life_total(&pod->life)) {
		pod->tasks = xrealloc(pod->tasks, pod->task_count + 1, sizeof(struct task *));
		pod->tasks[pod->task_count++] = xcalloc(1, sizeof(struct task));
	}
}

static void free_task(struct task *task)
{
	node_forget_image(&task->want);
	node_withdraw(&task->devices);
	checks_free(task->checks);
	job_free(&task->preparation);
	job_free(&task->removal);
	free(task->wanted_image);
	free(task->refusal);
	free(task);
}

void *pod_create(json *saved)
{
	struct pod *pod = xcalloc(1, sizeof(*pod));
	json *status = json_key(op_manifest(), "status");
	struct err e;
	choice_begin(saved);
	life_init(&pod->life, op_manifest(), settings.restart_cap_ms);
	int r = saved ? record_load(&pod->life, saved, &e) : -ENOENT;
	if (r == -EPROTO)
		log_fatal("%s", e.text);
	if (r < 0 && saved)
		op_event(true, NULL, "RecordLost", "Going on from the pod's status: %s", e.text);
	if (r < 0) {
		record_recover(&pod->life, status);
		pod->silent = phase_is_final(pod->life.phase) || op_is_salvaging();
	}
	pod->is_judged = saved || json_key(status, "startTime") || pod->life.phase != PHASE_PENDING;
	pod->is_rejected = pod->torn_down = r == 0 && json_flag(saved, "rejected", false);
	reconcile_boot(&pod->life);
	add_tasks(pod);
	pod->volumes = volumes_new();
	pod->checked_generation = -1;
	return pod;
}

void pod_destroy(void *data)
{
	struct pod *pod = data;
	for (size_t i = 0; i < pod->task_count; i++)
		free_task(pod->tasks[i]);
	allotment_free(pod);
	excess_end();
	volumes_free(pod->volumes);
	sources_close();
	choice_end();
	job_free(&pod->sandbox_job);
	job_free(&pod->teardown_job);
	job_free(&pod->files_job);
	life_free(&pod->life);
	free(pod->tasks);
	free(pod->refusal);
	free(pod->last_warning);
	free(pod);
}

static char *field_path(const struct container *c)
{
	return xasprintf("spec.%s{%s}", container_names[c->kind].specs, c->name);
}

/* Name what is not honoured of the pod, or of one container. Takes `support` over, and returns the refusal.
 */
static char *report_support(struct support support, const struct container *c)
{
	auto_free char *field = c ? field_path(c) : NULL;
	char *refusal = NULL;
	if (support.refused.len) {
		refusal = xasprintf("The %s does not start, because podvisor cannot honour: %s",
				    c ? "container" : "pod", support.refused.data);
		op_event(true, field, "UnsupportedField", "%s", refusal);
	}
	if (support.ignored.len)
		op_event(true, field, "UnsupportedField", "podvisor does not honour, and ignores: %s",
			 support.ignored.data);
	support_free(&support);
	return refusal;
}

/* Their fields cannot change, so each is checked once. */
static void check_ephemeral(struct pod *pod)
{
	life_each(&pod->life, c) {
		struct task *task = pod_task(pod, c);
		json *spec = life_spec(&pod->life, c, op_manifest());
		if (c->kind == CONTAINER_EPHEMERAL && spec && !c->starts &&
		    !TAKE_LEAVING(task->is_checked, true))
			task->refusal = report_support(
				support_check_ephemeral(choice_provider(), choice_pod(), spec), c);
	}
}

/* Someone else, such as the pod garbage collector, may declare a pod finished. That is final too. */
static void accept_foreign_end(struct life *life, json *status)
{
	if (phase_is_final(life->phase) || !phase_is_final(record_phase(status)))
		return;
	life->phase = record_phase(status);
	str_set(&life->reason, json_str(status, "reason"));
	str_set(&life->message, json_str(status, "message"));
}

void pod_check_support(struct pod *pod)
{
	int64_t generation = json_int(op_manifest(), "metadata.generation", 0);
	if (!choice_is_loaded())
		return;
	check_ephemeral(pod);
	if (TAKE_LEAVING(pod->checked_generation, generation) == generation)
		return;
	free(pod->refusal);
	pod->refusal = report_support(support_check(choice_provider(), choice_pod()), NULL);
}

int pod_on_manifest(void *data, struct err *e)
{
	(void)e;
	struct pod *pod = data;
	accept_foreign_end(&pod->life, json_key(op_manifest(), "status"));
	allotment_on_manifest(pod);
	volumes_on_manifest(pod->volumes);
	life_follow(&pod->life, op_manifest());
	add_tasks(pod);
	if (!op_is_deleting() && !phase_is_final(pod->life.phase))
		pod_check_support(pod);
	return 0;
}

/* Counts what must not happen again after a power loss. */
static int64_t count_milestones(const struct life *life)
{
	int64_t count = phase_is_final(life->phase);
	life_each(life, c) {
		if (life_runs_once(life, c))
			count += c->state != CONTAINER_WAITING;
		else
			count += c->kind == CONTAINER_APP && c->state == CONTAINER_TERMINATED;
	}
	return count;
}

bool pod_save(struct pod *pod)
{
	if (pod->silent)
		return true;
	auto_json json *record = record_save(&pod->life);
	choice_mark(record);
	if (pod->is_rejected)
		json_put_bool(record, "rejected", true);
	int64_t milestones = count_milestones(&pod->life);
	struct err e;
	/* A deleted pod does not run again anyway. */
	if (op_save(record, milestones > pod->milestones && !op_is_deleting(), &e) == 0) {
		pod->milestones = milestones;
		return true;
	}
	pod_warn_once(pod, "FailedSave", e.text);
	op_wake_at(clock_ms() + SECONDS(1));
	return false;
}

struct downward pod_facts(const struct pod *pod)
{
	return (struct downward){ op_manifest(), pod->life.pod_ips, pod->life.host_ips,
				  json_key(node_info(), "allocatable") };
}

json *pod_status(void *data)
{
	struct pod *pod = data;
	json *last = json_key(op_manifest(), "status");
	if (op_is_salvaging() && pod->torn_down && !phase_is_final(record_phase(last)))
		return status_salvaged(last, clock_wall_s());
	if (pod->silent)
		return NULL;
	json *status = pod->is_rejected ? entry_rejected_status(&pod->life)
					: status_build(&pod->life, op_manifest(), clock_wall_s());
	pod_save(pod);
	return status;
}

struct task *pod_task(const struct pod *pod, const struct container *c)
{
	return pod->tasks[c->index];
}

int64_t pod_grace_ms(void)
{
	int64_t seconds = json_int(op_manifest(), "metadata.deletionGracePeriodSeconds",
				   json_int(op_manifest(), "spec.terminationGracePeriodSeconds", 30));
	if (op_is_gone() || seconds < 0)
		return 0;
	return SECONDS(seconds < GRACE_MAX_S ? seconds : GRACE_MAX_S);
}

void pod_event(const struct container *c, bool warning, const char *reason, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *message = xvasprintf(format, args);
	va_end(args);
	auto_free char *field = field_path(c);
	op_event(warning, field, reason, "%s", message);
}

void pod_warn_once(struct pod *pod, const char *reason, const char *message)
{
	if (!text_equal(message, pod->last_warning))
		op_event(true, NULL, reason, "%s", message);
	str_set(&pod->last_warning, message);
}
