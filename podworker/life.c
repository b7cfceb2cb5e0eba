#include "podworker/life.h"

#include <assert.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/text.h"
#include "podvisor/clock.h"

#define RESTART_BASE_MS SECONDS(10)
#define RESTART_FORGIVEN_MS SECONDS(600)

const struct container_names container_names[] = {
	[CONTAINER_INIT] = { "init", "initContainers", "initContainerStatuses" },
	[CONTAINER_SIDECAR] = { "sidecar", "initContainers", "initContainerStatuses" },
	[CONTAINER_APP] = { "app", "containers", "containerStatuses" },
	[CONTAINER_EPHEMERAL] = { "ephemeral", "ephemeralContainers", "ephemeralContainerStatuses" },
};
const char *const container_state_names[] = { "Waiting", "Launching", "Running", "Terminated" };
const char *const phase_names[] = { "Pending", "Running", "Succeeded", "Failed" };

#define TO(state) (1u << CONTAINER_##state)
static const unsigned successors[CONTAINER_STATE_COUNT] = {
	[CONTAINER_WAITING] = TO(LAUNCHING) | TO(TERMINATED),
	[CONTAINER_LAUNCHING] = TO(RUNNING) | TO(WAITING),
	[CONTAINER_RUNNING] = TO(WAITING) | TO(TERMINATED),
	[CONTAINER_TERMINATED] = TO(WAITING), /* an init container, in a new sandbox */
};

static void enter(struct container *c, enum container_state state)
{
	assert(successors[c->state] & 1u << state);
	c->state = state;
	c->kill_at_ms = state == CONTAINER_RUNNING ? c->kill_at_ms : 0;
	c->stop_began_ms = c->signalled_ms = 0;
	c->pre_stop_done = c->replaced = c->sick = false;
	c->awaits_post_start = state == CONTAINER_RUNNING && c->has_post_start;
	c->awaits_startup = state == CONTAINER_RUNNING && c->has_startup_probe;
	c->unready = state == CONTAINER_RUNNING && c->has_readiness_probe;
}

void life_init(struct life *life, json *pod, int64_t restart_cap_ms)
{
	*life = (struct life){ .init_count = json_count(json_at(pod, "spec.initContainers")),
			       .restart_cap_ms = restart_cap_ms,
			       .transitions = json_new_object() };
	life->policy = json_str_is(pod, "spec.restartPolicy", "Never")       ? RESTART_NEVER
		       : json_str_is(pod, "spec.restartPolicy", "OnFailure") ? RESTART_ON_FAILURE
									     : RESTART_ALWAYS;
	life->count = life->init_count + json_count(json_at(pod, "spec.containers"));
	life->containers = xcalloc(life->count, sizeof(*life->containers));
	for (size_t i = 0; i < life->count; i++) {
		struct container *c = &life->containers[i];
		c->index = i;
		json *spec = life_spec(life, c, pod);
		c->name = xstrdup(json_str_or(spec, "name", ""));
		c->kind = i >= life->init_count                          ? CONTAINER_APP
			  : json_str_is(spec, "restartPolicy", "Always") ? CONTAINER_SIDECAR
									 : CONTAINER_INIT;
		c->has_post_start = json_at(spec, "lifecycle.postStart");
		c->has_pre_stop = json_at(spec, "lifecycle.preStop");
		c->has_startup_probe = json_key(spec, "startupProbe");
		c->has_readiness_probe = json_key(spec, "readinessProbe");
	}
}

struct container *life_at(const struct life *life, size_t index)
{
	if (index < life->count)
		return &life->containers[index];
	return index < life_total(life) ? life->ephemeral[index - life->count] : NULL;
}

struct container *life_find(const struct life *life, const char *name)
{
	life_each(life, c)
		if (text_equal(c->name, name))
			return c;
	return NULL;
}

struct container *life_add_ephemeral(struct life *life, const char *name)
{
	struct container *c = life_find(life, name);
	if (c)
		return c->kind == CONTAINER_EPHEMERAL ? c : NULL;
	c = xcalloc(1, sizeof(*c));
	*c = (struct container){ .name = xstrdup(name),
				 .index = life_total(life),
				 .kind = CONTAINER_EPHEMERAL };
	life->ephemeral = xrealloc(life->ephemeral, life->ephemeral_count + 1, sizeof(struct container *));
	life->ephemeral[life->ephemeral_count++] = c;
	return c;
}

void life_follow(struct life *life, json *pod)
{
	if (phase_is_final(life->phase))
		return;
	json_each(json_at(pod, "spec.ephemeralContainers"), spec)
		life_add_ephemeral(life, json_str_or(spec, "name", ""));
}

void life_free(struct life *life)
{
	life_each(life, c) {
		free(c->name);
		life_obstructed(c, NULL, NULL);
		json_release(&c->facts);
		json_release(&c->allotted);
		json_release(&c->ended);
		json_release(&c->ended_before);
	}
	for (size_t i = 0; i < life->ephemeral_count; i++)
		free(life->ephemeral[i]);
	free(life->ephemeral);
	free(life->containers);
	free(life->reason);
	free(life->message);
	free(life->boot_id);
	free(life->resize_error);
	json_release(&life->resize_pending);
	json_release(&life->pod_ips);
	json_release(&life->host_ips);
	json_release(&life->transitions);
}

json *life_spec(const struct life *life, const struct container *c, json *pod)
{
	/* A patch may put a new one anywhere in the list. */
	if (c->kind == CONTAINER_EPHEMERAL)
		return json_find(json_at(pod, "spec.ephemeralContainers"), "name", c->name);
	return c->index < life->init_count
		       ? json_item(json_at(pod, "spec.initContainers"), c->index)
		       : json_item(json_at(pod, "spec.containers"), c->index - life->init_count);
}

static bool succeeded(const struct container *c)
{
	return c->state == CONTAINER_TERMINATED && json_int(c->ended, "exitCode", -1) == 0;
}

static bool is_live(const struct container *c)
{
	return c->state == CONTAINER_LAUNCHING || c->state == CONTAINER_RUNNING;
}

bool life_has_started(const struct container *c)
{
	return c->state == CONTAINER_RUNNING && !c->awaits_post_start && !c->awaits_startup;
}

bool life_is_ready(const struct container *c)
{
	if (c->kind == CONTAINER_EPHEMERAL)
		return false;
	return c->kind == CONTAINER_INIT ? succeeded(c) : life_has_started(c) && !c->unready;
}

/* A first start lasts until its postStart hook has ended. */
static bool is_yet_to_start(const struct container *c)
{
	return !c->starts || (c->starts == 1 && c->awaits_post_start);
}

bool life_is_initialized(const struct life *life)
{
	return life->inits_passed == life->init_count;
}

bool life_is_over(const struct life *life)
{
	bool apps_are_done = true;
	life_each(life, c) {
		if (c->kind == CONTAINER_INIT && c->state == CONTAINER_TERMINATED && !succeeded(c))
			return true;
		apps_are_done &= c->kind != CONTAINER_APP || c->state == CONTAINER_TERMINATED;
	}
	return apps_are_done;
}

bool life_anything_runs(const struct life *life)
{
	life_each(life, c)
		if (is_live(c))
			return true;
	return false;
}

bool life_is_due(const struct life *life, const struct container *c)
{
	if (life->ending || c->state != CONTAINER_WAITING || life_is_over(life))
		return false;
	if (c->kind == CONTAINER_EPHEMERAL)
		return true;
	return c->kind == CONTAINER_APP ? life_is_initialized(life) : c->index <= life->inits_passed;
}

bool life_may_launch(const struct life *life, const struct container *c)
{
	if (!life->has_sandbox || !life_is_due(life, c))
		return false;
	if (c->kind != CONTAINER_APP)
		return true;
	/* First starts keep the spec's order, but one that cannot start holds up no other. */
	for (const struct container *earlier = life->containers + life->init_count; earlier < c; earlier++)
		if (!c->starts && is_yet_to_start(earlier) && !earlier->obstacle)
			return false;
	return true;
}

/* Draw the consequences of a change to one container. */
static void advance(struct life *life, const struct container *changed)
{
	if (changed->kind == CONTAINER_EPHEMERAL)
		return;
	for (; !life_is_initialized(life); life->inits_passed++) {
		const struct container *c = &life->containers[life->inits_passed];
		if (c->kind == CONTAINER_SIDECAR ? !life_has_started(c) : !succeeded(c))
			return;
	}
	life_each(life, c)
		if (c->kind == CONTAINER_APP && is_yet_to_start(c))
			return;
	if (life->phase == PHASE_PENDING)
		life->phase = PHASE_RUNNING;
}

void life_obstructed(struct container *c, const char *reason, const char *message)
{
	str_set(&c->obstacle, reason);
	str_set(&c->obstacle_message, message);
}

void life_launching(struct container *c, const char *id)
{
	enter(c, CONTAINER_LAUNCHING);
	snprintf(c->id, sizeof(c->id), "%s", id);
}

/* One that has run and will not again ends as it last did. */
static void give_up_waiting(struct container *c)
{
	if (c->state == CONTAINER_WAITING && c->ended)
		enter(c, CONTAINER_TERMINATED);
}

void life_launch_undone(struct life *life, struct container *c)
{
	enter(c, CONTAINER_WAITING);
	if (life->ending)
		give_up_waiting(c);
}

void life_started(struct life *life, struct container *c, json *facts, int64_t started_s, int64_t started_ms)
{
	enter(c, CONTAINER_RUNNING);
	life_obstructed(c, NULL, NULL);
	json_replace(&c->facts, facts);
	c->starts++;
	c->started_s = started_s;
	c->started_ms = started_ms;
	c->restart_wait_ms = 0;
	if (started_s) /* a failed start lets nobody pass */
		advance(life, c);
}

void life_post_start_passed(struct life *life, struct container *c)
{
	c->awaits_post_start = false;
	advance(life, c);
}

void life_startup_passed(struct life *life, struct container *c)
{
	c->awaits_startup = false;
	advance(life, c);
}

bool life_runs_once(const struct life *life, const struct container *c)
{
	return c->kind == CONTAINER_EPHEMERAL || life->policy == RESTART_NEVER;
}

bool life_policy_restarts(const struct life *life, const struct container *c)
{
	if (c->kind == CONTAINER_SIDECAR || c->kind == CONTAINER_EPHEMERAL)
		return c->kind == CONTAINER_SIDECAR;
	if (life->policy == RESTART_ALWAYS && c->kind == CONTAINER_APP)
		return true;
	return life->policy != RESTART_NEVER && json_int(c->ended, "exitCode", -1) != 0;
}

/* The first restart is immediate; then 10 s, doubling. */
static void schedule_restart(const struct life *life, struct container *c, int64_t finished_ms)
{
	if (c->replaced || (c->started_ms && finished_ms - c->started_ms > RESTART_FORGIVEN_MS))
		c->backoff = (struct backoff){ 0 };
	bool is_first = !c->backoff.failures;
	int64_t wait_ms = backoff_next(&c->backoff, RESTART_BASE_MS / 2, life->restart_cap_ms);
	c->restart_wait_ms = is_first ? 0 : wait_ms;
	c->restart_at_ms = finished_ms + c->restart_wait_ms;
}

void life_exited(struct life *life, struct container *c, json *terminated, int64_t finished_ms)
{
	json_replace(&c->ended_before, TAKE(c->ended));
	c->ended = terminated;
	bool again = !life->ending &&
		     (c->replaced || (c->sick && !life_runs_once(life, c)) || life_policy_restarts(life, c));
	if (again)
		schedule_restart(life, c, finished_ms);
	if (!again || c->restart_wait_ms) /* a failed postStart hook has been shown long enough */
		life_obstructed(c, NULL, NULL);
	enter(c, again ? CONTAINER_WAITING : CONTAINER_TERMINATED);
	advance(life, c);
}

json *life_unknown_end(const struct container *c, const char *message)
{
	json *terminated = json_new_object();
	json_put_int(terminated, "exitCode", 137);
	json_put_str(terminated, "reason", "ContainerStatusUnknown");
	json_put_str(terminated, "message", message);
	if (c->state == CONTAINER_RUNNING) {
		json_share(terminated, "containerID", json_key(c->facts, "containerID"));
		if (c->started_s)
			json_put_time(terminated, "startedAt", c->started_s);
	}
	return terminated;
}

void life_sandbox_lost(struct life *life, int64_t now_ms)
{
	bool any_started = false;
	life_each(life, c) {
		/* Whether a launch got as far as running is not known. */
		if (c->state == CONTAINER_LAUNCHING && life_runs_once(life, c))
			life_started(life, c, NULL, 0, 0);
		if (c->state == CONTAINER_LAUNCHING)
			life_launch_undone(life, c);
		if (c->state == CONTAINER_RUNNING)
			life_exited(life, c,
				    life_unknown_end(c, "The container vanished with the pod's sandbox"),
				    now_ms);
		c->id[0] = '\0';
		c->backoff = (struct backoff){ 0 };
		c->restart_at_ms = c->restart_wait_ms = 0;
		if (c->kind == CONTAINER_EPHEMERAL)
			give_up_waiting(c); /* in a status, one that failed to start waits */
		else
			any_started |= c->starts > 0;
	}
	life->has_sandbox = false;
	if (life->ending || life_is_over(life) || (any_started && life->policy == RESTART_NEVER)) {
		life_end(life, now_ms);
		return;
	}
	life->inits_passed = 0;
	life_each(life, c)
		if (c->kind == CONTAINER_INIT && c->state == CONTAINER_TERMINATED)
			enter(c, CONTAINER_WAITING);
}

static void stop_by(struct container *c, int64_t kill_at_ms)
{
	if (is_live(c) && (!c->kill_at_ms || kill_at_ms < c->kill_at_ms))
		c->kill_at_ms = kill_at_ms;
}

void life_post_start_failed(struct container *c, const char *message, int64_t kill_at_ms)
{
	life_obstructed(c, "PostStartHookError", message);
	stop_by(c, kill_at_ms);
}

void life_sicken(struct container *c, int64_t kill_at_ms)
{
	c->sick = true;
	stop_by(c, kill_at_ms);
}

void life_replace(struct container *c, int64_t kill_at_ms)
{
	c->replaced = true;
	stop_by(c, kill_at_ms);
}

void life_end(struct life *life, int64_t kill_at_ms)
{
	life->ending = true;
	life_each(life, c) {
		give_up_waiting(c);
		stop_by(c, kill_at_ms);
	}
}

void life_condemn(struct life *life, const char *reason, const char *message)
{
	if (life->ending || life->reason)
		return;
	str_set(&life->reason, reason);
	str_set(&life->message, message);
}

/* A sidecar outlasts the init and app containers, and the sidecars that started after it. */
static bool is_still_needed(const struct life *life, const struct container *c)
{
	if (c->kind != CONTAINER_SIDECAR || !life->ending)
		return false;
	for (const struct container *later = c + 1; later < life->containers + life->count; later++)
		if (is_live(later))
			return true;
	return false;
}

bool life_awaits_pre_stop(const struct container *c, int64_t now_ms)
{
	return c->has_pre_stop && !c->pre_stop_done && !c->signalled_ms && now_ms < c->kill_at_ms;
}

enum life_signal life_signal_due(const struct life *life, const struct container *c, int64_t now_ms,
				 int64_t *next_ms)
{
	*next_ms = 0;
	if (c->state != CONTAINER_RUNNING || !c->kill_at_ms)
		return LIFE_NO_SIGNAL;
	if (!c->signalled_ms && !life_awaits_pre_stop(c, now_ms) &&
	    (now_ms >= c->kill_at_ms || !is_still_needed(life, c))) {
		*next_ms = now_ms;
		return LIFE_STOP;
	}
	int64_t earliest_ms = c->signalled_ms ? c->signalled_ms + LIFE_MIN_GRACE_MS : 0;
	int64_t due_ms = c->kill_at_ms > earliest_ms ? c->kill_at_ms : earliest_ms;
	if (now_ms >= due_ms)
		return LIFE_KILL;
	*next_ms = due_ms;
	return LIFE_NO_SIGNAL;
}

void life_conclude(struct life *life)
{
	assert(life->ending && !life_anything_runs(life));
	if (phase_is_final(life->phase))
		return;
	life->phase = life->reason ? PHASE_FAILED : PHASE_SUCCEEDED;
	life_each(life, c)
		if (c->kind == CONTAINER_APP && !succeeded(c))
			life->phase = PHASE_FAILED;
}
