#include "podworker/status.h"

#include <string.h>

#include "podworker/volume/binds.h"

/* It stays true when init containers run again in a new sandbox. */
static bool was_initialized(const struct life *life)
{
	life_each(life, c)
		if (c->kind == CONTAINER_APP && c->starts)
			return true;
	return life_is_initialized(life);
}

json *status_waiting(const struct life *life, const struct container *c, json *pod)
{
	json *waiting = json_new_object();
	long long wait_s = c->restart_wait_ms / 1000;
	if (c->obstacle) {
		json_put_str(waiting, "reason", c->obstacle);
		json_put_str(waiting, "message", c->obstacle_message);
	} else if (c->restart_wait_ms) {
		auto_free char *wait = wait_s < 60 ? xasprintf("%llds", wait_s)
						   : xasprintf("%lldm%llds", wait_s / 60, wait_s % 60);
		json_put_str(waiting, "reason", "CrashLoopBackOff");
		json_put_format(
			waiting, "message", "back-off %s restarting failed container=%s pod=%s_%s(%s)", wait,
			c->name, json_str_or(pod, "metadata.name", ""),
			json_str_or(pod, "metadata.namespace", ""), json_str_or(pod, "metadata.uid", ""));
	} else if (c->state != CONTAINER_RUNNING && json_str_is(c->ended, "reason", "StartError")) {
		json_put_str(waiting, "reason", "RunContainerError");
		json_share(waiting, "message", json_key(c->ended, "message"));
	} else {
		json_put_str(waiting, "reason", life->init_count ? "PodInitializing" : "ContainerCreating");
	}
	return waiting;
}

/* One that restarts at once shows its end meanwhile, unless the server would then refuse to see it run. */
static bool shows_its_end(const struct life *life, const struct container *c)
{
	/* As from kubelet. kubectl debug prints why a container waits, but not why it has ended. */
	if (c->kind == CONTAINER_EPHEMERAL && json_str_is(c->ended, "reason", "StartError") &&
	    life->policy != RESTART_NEVER)
		return false;
	if (c->state == CONTAINER_TERMINATED || c->state == CONTAINER_RUNNING)
		return c->state == CONTAINER_TERMINATED;
	return c->ended && !c->obstacle && !c->restart_wait_ms &&
	       !json_str_is(c->ended, "reason", "StartError") && life_policy_restarts(life, c);
}

/* Under OnFailure the server takes back no success, not even of an init container that runs again in a new
 * sandbox. */
static json *success_on_record(const struct life *life, const struct container *c, json *pod)
{
	json *held = json_find(json_at(pod, "status.initContainerStatuses"), "name", c->name);
	bool stands = life->policy == RESTART_ON_FAILURE && c->kind == CONTAINER_INIT && !life_is_ready(c);
	return stands && json_int(held, "state.terminated.exitCode", -1) == 0
		       ? json_at(held, "state.terminated")
		       : NULL;
}

static void put_states(json *status, const struct life *life, const struct container *c, json *pod)
{
	json *state = json_put_object(status, "state"), *last = json_put_object(status, "lastState");
	json_share(last, "terminated", shows_its_end(life, c) ? c->ended_before : c->ended);
	if (success_on_record(life, c, pod))
		json_share(state, "terminated", success_on_record(life, c, pod));
	else if (shows_its_end(life, c))
		json_share(state, "terminated", c->ended);
	else if (c->state == CONTAINER_RUNNING && !c->awaits_post_start)
		json_put_time(json_put_object(state, "running"), "startedAt", c->started_s);
	else if (phase_is_final(life->phase) && was_initialized(life) && c->kind != CONTAINER_EPHEMERAL)
		json_put(state, "terminated",
			 life_unknown_end(c, "The pod ended before this container started"));
	else
		json_put(state, "waiting", status_waiting(life, c, pod));
}

static void put_volume_mounts(json *status, json *spec)
{
	json_each(json_key(spec, "volumeMounts"), mount) {
		json *entry = json_push(json_put_array(status, "volumeMounts"), json_new_object());
		json_share(entry, "name", json_key(mount, "name"));
		json_share(entry, "mountPath", json_key(mount, "mountPath"));
		if (json_flag(mount, "readOnly", false)) {
			json_put_bool(entry, "readOnly", true);
			json_put_str(entry, "recursiveReadOnly",
				     binds_is_recursive(mount) ? "Enabled" : "Disabled");
		}
	}
}

static json *container_status(const struct life *life, const struct container *c, json *pod)
{
	json *status = json_new_object(), *spec = life_spec(life, c, pod);
	json_put_str(status, "name", c->name);
	put_states(status, life, c, pod);
	json_put_bool(status, "ready", life_is_ready(c));
	if (c->kind != CONTAINER_EPHEMERAL)
		json_put_bool(status, "started", life_has_started(c) && json_at(status, "state.running"));
	json_put_int(status, "restartCount", life_restart_count(c));
	json_put_str(status, "image", json_str_or(c->facts, "image", json_str_or(spec, "image", "")));
	json_put_str(status, "imageID", json_str_or(c->facts, "imageID", ""));
	json_share(status, "containerID", json_key(c->facts, "containerID"));
	json_share(status, "user", json_key(c->facts, "user"));
	json_share(status, "resources", json_key(c->facts, "resources"));
	json_share(status, "allocatedResources", json_key(c->allotted, "requests"));
	put_volume_mounts(status, spec);
	return status;
}

static int by_name(const void *a, const void *b)
{
	return strcmp(json_str(*(json *const *)a, "name"), json_str(*(json *const *)b, "name"));
}

/* Conditions. */

struct verdict {
	bool holds;
	const char *reason;
	struct buf message;
};

struct builder {
	struct life *life;
	json *pod, *conditions;
	int64_t now_s;
};

static void push_condition(const struct builder *b, const char *type, const struct verdict *verdict)
{
	const char *status = verdict->holds ? "True" : "False";
	json *transition = json_key(b->life->transitions, type);
	if (!json_str_is(transition, "status", status) || !json_str(transition, "lastTransitionTime")) {
		transition = json_put(b->life->transitions, type, json_new_object());
		json_put_str(transition, "status", status);
		json_put_time(transition, "lastTransitionTime", b->now_s);
	}
	json *condition = json_push(b->conditions, json_copy(transition));
	json_put_str(condition, "type", type);
	json_put_str(condition, "reason", verdict->reason);
	json_put_str(condition, "message", verdict->message.data);
	json_share(condition, "observedGeneration", json_at(b->pod, "metadata.generation"));
}

/* Add a name to a message of the form "<heading>: [a b]". */
static void blame(struct verdict *verdict, const char *reason, const char *heading, const char *name)
{
	if (verdict->holds)
		buf_printf(&verdict->message, "%s: [", heading);
	else
		verdict->message.data[verdict->message.len - 1] = ' ';
	buf_printf(&verdict->message, "%s]", name);
	verdict->holds = false;
	verdict->reason = reason;
}

static struct verdict judge_initialized(const struct life *life)
{
	struct verdict verdict = { .holds = true,
				   .reason = life->phase == PHASE_SUCCEEDED ? "PodCompleted" : NULL };
	for (size_t i = was_initialized(life) ? life->init_count : life->inits_passed; i < life->init_count;
	     i++)
		blame(&verdict, "ContainersNotInitialized", "containers with incomplete status",
		      life->containers[i].name);
	return verdict;
}

static struct verdict judge_containers(const struct life *life)
{
	if (phase_is_final(life->phase))
		return (struct verdict){ .reason = life->phase == PHASE_SUCCEEDED ? "PodCompleted"
										  : "PodFailed" };
	struct verdict verdict = { .holds = true };
	life_each(life, c)
		if ((c->kind == CONTAINER_APP || c->kind == CONTAINER_SIDECAR) && !life_is_ready(c))
			blame(&verdict, "ContainersNotReady", "containers with unready status", c->name);
	return verdict;
}

static bool is_open(json *gate, json *pod)
{
	const char *type = json_str_or(gate, "conditionType", "");
	return json_str_is(json_find(json_at(pod, "status.conditions"), "type", type), "status", "True");
}

bool status_gates_agree(json *a, json *b)
{
	json_each(json_at(a, "spec.readinessGates"), gate)
		if (is_open(gate, a) != is_open(gate, b))
			return false;
	return true;
}

static void judge_gates(struct verdict *verdict, json *pod)
{
	json_each(json_at(pod, "spec.readinessGates"), gate)
		if (!is_open(gate, pod))
			blame(verdict, "ReadinessGatesNotReady", "readiness gates that are not \"True\"",
			      json_str_or(gate, "conditionType", ""));
}

/* One that comes and goes. Once it has been stated, its absence must be too. */
static void push_passing(const struct builder *b, const char *type, bool holds, const char *reason,
			 const char *message)
{
	json *transition = json_key(b->life->transitions, type);
	if (holds) {
		push_condition(b, type, &(struct verdict){ true, reason, { .data = (char *)message } });
	} else if (transition || json_find(json_at(b->pod, "status.conditions"), "type", type)) {
		json_put(b->life->transitions, type, json_new_object());
		json *removal = json_push(b->conditions, json_new_object());
		json_put_str(removal, "type", type);
		json_put_str(removal, "$patch", "delete");
	}
}

static void put_conditions(json *status, struct life *life, json *pod, int64_t now_s)
{
	struct builder b = { life, pod, json_put_array(status, "conditions"), now_s };
	struct verdict initialized = judge_initialized(life), ready = judge_containers(life);
	push_condition(&b, "PodReadyToStartContainers", &(struct verdict){ .holds = life->has_sandbox });
	push_condition(&b, "Initialized", &initialized);
	push_condition(&b, "ContainersReady", &ready);
	if (ready.holds)
		judge_gates(&ready, pod);
	push_condition(&b, "Ready", &ready);
	push_condition(&b, "PodScheduled", &(struct verdict){ .holds = true });
	bool goes_on = !life->ending;
	push_passing(&b, "PodResizePending", goes_on && life->resize_pending,
		     json_str(life->resize_pending, "reason"), json_str(life->resize_pending, "message"));
	push_passing(&b, "PodResizeInProgress", goes_on && life->is_resizing,
		     life->resize_error ? "Error" : NULL, life->resize_error);
	if (life->is_disrupted && phase_is_final(life->phase))
		push_passing(&b, "DisruptionTarget", true, "TerminationByKubelet", life->message);
	buf_free(&initialized.message);
	buf_free(&ready.message);
}

static void put_addresses(json *status, const char *single_key, const char *list_key, json *ips)
{
	json_share(status, single_key, json_item(ips, 0));
	json_each(ips, ip)
		json_share(json_push(json_put_array(status, list_key), json_new_object()), "ip", ip);
}

json *status_build(struct life *life, json *pod, int64_t now_s)
{
	json *status = json_new_object();
	json_share(status, "observedGeneration", json_at(pod, "metadata.generation"));
	json_put_str(status, "phase", phase_names[life->phase]);
	bool explained = life->reason && phase_is_final(life->phase);
	json_put(status, "reason", explained ? json_new_str(life->reason) : NULL);
	json_put(status, "message", explained && life->message ? json_new_str(life->message) : NULL);
	json_share(status, "qosClass", json_at(pod, "status.qosClass"));
	if (life->start_s)
		json_put_time(status, "startTime", life->start_s);
	put_addresses(status, "hostIP", "hostIPs", life->host_ips);
	put_addresses(status, "podIP", "podIPs", life->pod_ips);
	put_conditions(status, life, pod, now_s);

	life_each(life, c)
		json_push(json_put_array(status, container_names[c->kind].statuses),
			  container_status(life, c, pod));
	if (life->count > life->init_count)
		json_object_array_sort(json_key(status, "containerStatuses"), by_name);
	if (life->ephemeral_count)
		json_object_array_sort(json_key(status, "ephemeralContainerStatuses"), by_name);
	return status;
}

static json *ended_unseen(json *container, const char *message)
{
	json *ended = json_copy(container);
	json_put_bool(ended, "ready", false);
	json_put_bool(ended, "started", false);
	json_put(json_put(ended, "state", json_new_object()), "terminated",
		 life_unknown_end(&(struct container){ 0 }, message));
	return ended;
}

json *status_salvaged(json *last, int64_t now_s)
{
	static const char *const lists[] = { "initContainerStatuses", "containerStatuses",
					     "ephemeralContainerStatuses" };
	static const char *const lapsed[] = { "PodReadyToStartContainers", "ContainersReady", "Ready" };
	const char *message = "The pod's worker kept crashing, so how its containers ended is not known";
	json *status = json_new_object();
	json_put_str(status, "phase", phase_names[PHASE_FAILED]);
	json_put_str(status, "reason", "WorkerFailed");
	json_put_str(status, "message", message);
	for (size_t i = 0; i < COUNT(lapsed); i++) {
		json *condition = json_push(json_put_array(status, "conditions"), json_new_object());
		json_put_str(condition, "type", lapsed[i]);
		json_put_str(condition, "status", "False");
		json_put_str(condition, "reason", "PodFailed");
		json_put_time(condition, "lastTransitionTime", now_s);
	}
	for (size_t i = 0; i < COUNT(lists); i++)
		json_each(json_key(last, lists[i]), container)
			json_push(json_put_array(status, lists[i]),
				  json_at(container, "state.terminated") ? json_object_get(container)
									 : ended_unseen(container, message));
	return status;
}
