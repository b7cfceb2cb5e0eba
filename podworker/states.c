#include "podworker/states.h"
#include "podworker/pull_secrets.h"

#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/allotment.h"
#include "podworker/anchor.h"
#include "podworker/choice.h"
#include "podworker/containers.h"
#include "podworker/describe.h"
#include "podworker/entry.h"
#include "podworker/env.h"
#include "podworker/excess.h"
#include "podworker/hush.h"
#include "podworker/instance.h"
#include "podworker/jobs.h"
#include "podworker/pod.h"
#include "podworker/status.h"
#include "podworker/turn.h"
#include "podworker/volume/claims.h"
#include "podworker/volume/volumes.h"
#include "proto/inquiry.h"

/* The final phase waits for the network to be torn down, but no longer than this. */
#define TEARDOWN_PATIENCE_MS 1000
/* A pod whose volumes take longer gives its turn back, and asks for another when it has them. */
#define VOLUMES_TURN_MS 500

enum { REGISTERED, VOLUMES, PULLING, SANDBOX, INITIALIZING, RUNNING, STOPPING, COMPLETED, STATE_COUNT };

static bool deadline_has_passed(struct life *life)
{
	int64_t seconds = json_int(op_manifest(), "spec.activeDeadlineSeconds", -1);
	if (seconds < 0 || seconds > INT32_MAX)
		return false;
	if (clock_ms() < life->start_ms + SECONDS(seconds)) {
		op_wake_at(life->start_ms + SECONDS(seconds));
		return false;
	}
	const char *message = "Pod was active on the node longer than the specified deadline";
	op_event(false, NULL, "DeadlineExceeded", "%s", message);
	life_condemn(life, "DeadlineExceeded", message);
	return true;
}

static bool should_stop(struct pod *pod)
{
	struct life *life = &pod->life;
	excess_step(pod);
	return life->ending || life->reason || phase_is_final(life->phase) || life_is_over(life) ||
	       deadline_has_passed(life);
}

static int stop(const struct pod *pod)
{
	const struct life *life = &pod->life;
	return op_because(STOPPING, life->reason         ? life->reason
				    : life_is_over(life) ? "its containers have ended"
							 : "its phase is final");
}

/* As volumes_step(). */
static int tend_volumes(struct pod *pod)
{
	struct downward facts = pod_facts(pod);
	struct err e;
	int r = volumes_step(pod->volumes, &facts, &pod->life, &e);
	if (r < 0)
		pod_warn_once(pod, "FailedMount", e.text);
	pod->has_volumes |= r == 0 || pod->life.has_sandbox;
	return r;
}

static bool network_is_ready(struct pod *pod)
{
	if (choice_has_host_network() || json_flag(node_info(), "networkReady", true))
		return true;
	pod_warn_once(pod, "NetworkNotReady", "The node has no usable CNI configuration yet");
	return false;
}

/* As kubelet reports a handler that it does not have. */
static bool provider_is_usable(struct pod *pod)
{
	const char *why = choice_sandbox_obstacle();
	if (why && *why) {
		auto_free char *message = xasprintf("Failed to create pod sandbox: %s", why);
		pod_warn_once(pod, "FailedCreatePodSandBox", message);
	}
	return !why;
}

static void tend_choice(struct pod *pod)
{
	choice_step();
	pod_check_support(pod);
}

/* The record's may be those of an earlier boot, and a machine may get its address late. */
static void follow_addresses(struct life *life)
{
	json *ips = json_key(node_info(), "ips");
	if (!json_count(ips))
		return;
	json_replace(&life->host_ips, json_object_get(ips));
	if (life->has_sandbox && choice_has_host_network())
		json_replace(&life->pod_ips, json_object_get(ips));
}

static void tend_sandbox(struct pod *pod)
{
	struct err e;
	int r = job_result(&pod->sandbox_job, &e);
	if (r < 0) {
		op_event(true, NULL, "FailedCreatePodSandBox", "Failed to create pod sandbox: %s", e.text);
		str_set(&pod->last_warning, e.text);
	}
	if (r == 0) {
		pod->life.has_sandbox = true;
		json_replace(&pod->life.pod_ips, json_object_get(json_key(pod->sandbox_job.output, "ips")));
		json_each(json_key(pod->sandbox_job.output, "warnings"), warning)
			op_event(true, NULL, json_str(warning, "reason"), "%s", json_str(warning, "message"));
	}
	follow_addresses(&pod->life);
	if (!pod->life.has_sandbox && provider_is_usable(pod) && network_is_ready(pod) &&
	    job_may_start(&pod->sandbox_job) && turn_take()) {
		json *input = jobs_input();
		json_share(input, "hostIPs", pod->life.host_ips);
		json_share(input, "node", node_info());
		job_start(&pod->sandbox_job, &job_sandbox_up, input);
	}
}

static bool abandon_jobs(struct pod *pod)
{
	bool idle = volumes_abandon(pod->volumes);
	idle &= allotment_abandon(pod);
	life_each(&pod->life, c) {
		idle &= job_abandon(&pod_task(pod, c)->preparation);
		idle &= job_abandon(&pod_task(pod, c)->removal);
	}
	return job_abandon(&pod->sandbox_job) && idle;
}

/* A shared PID namespace ends with its process 1, and so do the containers, which is what wakes us. */
static bool has_lost_sandbox(const struct pod *pod)
{
	return pod->life.has_sandbox && json_flag(op_manifest(), "spec.shareProcessNamespace", false) &&
	       !pod_sandbox_stands();
}

static bool is_starting(const struct pod *pod)
{
	life_each(&pod->life, c)
		if (c->state == CONTAINER_LAUNCHING)
			return true;
	return pod->sandbox_job.def;
}

/* What every state does between the first pull and the end. True if the pod is to stop. */
static bool tend(struct pod *pod)
{
	if (has_lost_sandbox(pod)) {
		if (!abandon_jobs(pod))
			return false;
		op_event(false, NULL, "SandboxChanged", "The pod's sandbox is gone");
		life_sandbox_lost(&pod->life, clock_ms());
	}
	if (should_stop(pod))
		return true;
	tend_choice(pod);
	allotment_step(pod);
	tend_volumes(pod);
	tend_sandbox(pod);
	containers_step(pod);
	if (pod->life.is_resizing) /* a container that it waited for may have come or gone */
		allotment_step(pod);
	pull_secrets_follow_up();
	turn_review(is_starting(pod));
	op_publish();
	return life_is_over(&pod->life);
}

static int step_registered(void *data, struct err *e)
{
	struct pod *pod = data;
	if (should_stop(pod))
		return stop(pod);
	life_each(&pod->life, c)
		if (c->kind != CONTAINER_EPHEMERAL && !text_is_name(c->name))
			return err_msg(e, -EINVAL, "\"%s\" cannot name a container", c->name);
	tend_choice(pod);
	op_publish();
	if (!pod->life.has_sandbox && !provider_is_usable(pod))
		return OP_WAIT;
	if (!pod->life.has_sandbox && !pod->refusal && !turn_take())
		return OP_WAIT;
	/* There is a sandbox if we follow a worker that was killed. */
	if (pod->life.has_sandbox || !pod->refusal) {
		life_each(&pod->life, c)
			if (c->kind != CONTAINER_EPHEMERAL)
				env_follow(op_manifest(), life_spec(&pod->life, c, op_manifest()));
		return pod->life.has_sandbox ? op_because(INITIALIZING, "its sandbox exists")
					     : op_because(VOLUMES, "its spec can be honoured");
	}
	life_each(&pod->life, c)
		life_obstructed(c, "CreateContainerConfigError", pod->refusal);
	return OP_WAIT;
}

static int step_volumes(void *data, struct err *e)
{
	(void)e;
	struct pod *pod = data;
	if (should_stop(pod))
		return stop(pod);
	allotment_step(pod);
	op_publish();
	int r = tend_volumes(pod);
	if (r == 0)
		return op_because(PULLING, "its volumes are in place");
	turn_keep_for(r < 0 ? 0 : VOLUMES_TURN_MS);
	return OP_WAIT;
}

/* The sandbox is made meanwhile. Later images are each container's own affair: a missing one stops no other.
 */
static int step_pulling(void *data, struct err *e)
{
	(void)e;
	struct pod *pod = data;
	if (tend(pod))
		return stop(pod);
	const struct container *first = pod->life.containers;
	if (first->obstacle)
		return op_because(SANDBOX, first->obstacle);
	return first->state != CONTAINER_WAITING || pod_task(pod, first)->want.answer
		       ? op_because(SANDBOX, "its first image is here")
		       : OP_WAIT;
}

static int step_sandbox(void *data, struct err *e)
{
	(void)e;
	struct pod *pod = data;
	return tend(pod)               ? stop(pod)
	       : pod->life.has_sandbox ? op_because(INITIALIZING, "its sandbox is up")
				       : OP_WAIT;
}

static int step_initializing(void *data, struct err *e)
{
	(void)e;
	struct pod *pod = data;
	return tend(pod)                         ? stop(pod)
	       : life_is_initialized(&pod->life) ? op_because(RUNNING, "no init container is left to run")
						 : OP_WAIT;
}

static int step_running(void *data, struct err *e)
{
	(void)e;
	return tend(data) ? stop(data) : OP_WAIT;
}

/* Returns whether the sandbox and all in it are gone. It is tried without limit. */
static bool tear_down(struct pod *pod)
{
	struct err e;
	anchor_release();
	if (!abandon_jobs(pod))
		return false;
	int r = job_result(&pod->teardown_job, &e);
	if (r == 0)
		return true;
	if (r < 0)
		op_event(true, NULL, "FailedKillPod", "Failed to remove the pod's sandbox: %s", e.text);
	/* The exit codes go with the sandbox, so save them first; but a full disk must not stop a deletion.
	 */
	if (job_may_start(&pod->teardown_job) && (pod_save(pod) || op_is_deleting()) &&
	    turn_take_for_removal())
		job_start(&pod->teardown_job, &job_sandbox_down, jobs_input());
	return false;
}

static int wind_down(struct pod *pod)
{
	struct life *life = &pod->life;
	excess_step(pod);
	life_end(life, clock_ms() + pod_grace_ms());
	containers_step(pod);
	if (life_anything_runs(life)) {
		tend_volumes(pod);
		op_publish();
		return OP_WAIT;
	}
	if (!pod->has_emptied && instances_have_time(&pod->kill_strays_at_ms, pod_grace_ms()))
		return OP_WAIT;
	pod->has_emptied = true;
	if (pod->torn_down || tear_down(pod)) {
		pod->torn_down = true;
		life->has_sandbox = false;
		life_conclude(life);
		pod->has_volumes = false;
		return op_because(COMPLETED, life->count ? phase_names[life->phase] : "cleared away");
	}
	if (turn_is_awaited() && op_is_deleting()) /* nothing counts on it any more */
		return OP_WAIT;
	if (!pod->conclude_at_ms)
		pod->conclude_at_ms = clock_ms() + TEARDOWN_PATIENCE_MS;
	if (clock_ms() < pod->conclude_at_ms) {
		op_wake_at(pod->conclude_at_ms);
	} else {
		life_conclude(life);
		op_publish();
	}
	return OP_WAIT;
}

static int step_stopping(void *data, struct err *e)
{
	(void)e;
	struct pod *pod = data;
	int next = wind_down(pod);
	turn_review(!job_is_idle(&pod->teardown_job));
	return next;
}

/*
 * A finished pod gives up its volumes, and keeps its logs unless it was evicted. Even a deleted one stays
 * until its CSI volumes are unpublished, and meanwhile gives up the others.
 */
static int step_completed(void *data, struct err *e)
{
	struct pod *pod = data;
	int unpublished = claims_release(e);
	if (unpublished < 0)
		pod_warn_once(pod, "FailedUnmount", e->text);
	if (unpublished == 0 && op_is_deleting())
		return OP_COMPLETE;
	int r = job_result(&pod->files_job, e);
	if (r < 0)
		pod_warn_once(pod, "FailedUnmount", e->text);
	if (r == 0)
		pod->released = pod->release_is_last ? RELEASED_ALL : RELEASED_OWN;
	if (pod->released < (unpublished ? RELEASED_OWN : RELEASED_ALL) && job_may_start(&pod->files_job)) {
		bool takes_logs = !unpublished && text_equal(pod->life.reason, EVICT_FOR_ROOM);
		pod->release_is_last = !unpublished;
		job_start(&pod->files_job, takes_logs ? &job_purge : &job_release, jobs_input());
	}
	return pod->released == RELEASED_ALL ? OP_COMPLETE : OP_WAIT;
}

static int on_register(void *data, struct err *e)
{
	(void)e;
	struct pod *pod = data;
	follow_addresses(&pod->life);
	/* A pod that runs already does not need the nodeworker to go on. */
	return entry_is_decided(pod) && (pod->life.host_ips || node_info()) ? 0 : OP_WAIT;
}

static int on_deregister(void *data, struct err *e)
{
	struct job *job = &((struct pod *)data)->files_job;
	if (job->def == &job_purge)
		return job_result(job, e);
	if (job_abandon(job))
		job_start(job, &job_purge, jobs_input());
	return OP_WAIT;
}

static void on_ping(void *data)
{
	(void)data;
	anchor_check();
}

static json *status_failed(void *data, const char *message)
{
	struct life *life = &((struct pod *)data)->life;
	life_condemn(life, "InvalidPod", message);
	life_end(life, clock_ms());
	if (!life_anything_runs(life))
		life_conclude(life);
	return pod_status(data);
}

/* clang-format off */
static const struct op_state states[STATE_COUNT] = {
	/*                 name            status           step               next */
	[REGISTERED]   = { "Registered",   hush_starting,   step_registered,   OP_TO(VOLUMES) | OP_TO(INITIALIZING) | OP_TO(STOPPING) },
	[VOLUMES]      = { "Volumes",      hush_starting,   step_volumes,      OP_TO(PULLING) | OP_TO(STOPPING) },
	[PULLING]      = { "Pulling",      hush_starting,   step_pulling,      OP_TO(SANDBOX) | OP_TO(STOPPING) },
	[SANDBOX]      = { "Sandbox",      hush_starting,   step_sandbox,      OP_TO(INITIALIZING) | OP_TO(STOPPING) },
	[INITIALIZING] = { "Initializing", hush_starting,   step_initializing, OP_TO(RUNNING) | OP_TO(STOPPING) },
	[RUNNING]      = { "Running",      hush_starting,   step_running,      OP_TO(STOPPING) },
	[STOPPING]     = { "Stopping",     hush_stopping,   step_stopping,     OP_TO(COMPLETED) },
	[COMPLETED]    = { "Completed",    pod_status,      step_completed,    0 },
};
/* clang-format on */

const struct op_def pod_operator = {
	.name = "podworker",
	.api_version = "v1",
	.kind = "Pod",
	.plural = "pods",
	.states = states,
	.state_count = STATE_COUNT,
	.initial = REGISTERED,
	.deleted = STOPPING,
	.flags = OP_DELETES_OBJECT | OP_FAILS_FOR_GOOD | OP_STARTS_OVER,
	.create = pod_create,
	.destroy = pod_destroy,
	.on_manifest = pod_on_manifest,
	.statuses_agree = status_gates_agree,
	.on_ping = on_ping,
	.describe = describe_pod,
	.on_register = on_register,
	.on_deregister = on_deregister,
	.failed_status = status_failed,
	.jobs = pod_jobs,
};
