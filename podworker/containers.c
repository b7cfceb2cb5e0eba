#include "podworker/containers.h"

#include <signal.h>

#include "base/log.h"
#include "podvisor/clock.h"
#include "podworker/anchor.h"
#include "podworker/choice.h"
#include "podworker/ending.h"
#include "podworker/instance.h"
#include "podworker/launch.h"
#include "podworker/paths.h"
#include "podworker/probe/checks.h"
#include "podworker/pull.h"

static void note_start(struct pod *pod, struct container *c, int dirfd, const struct keeper_state *state)
{
	json *facts = NULL;
	struct err e;
	if (json_load(dirfd, KEEPER_FACTS, &facts, &e) < 0)
		log_warn("container %s: %s", c->name, e.text);
	pull_forget(pod_task(pod, c));
	life_started(&pod->life, c, facts, state->started_s, state->started_ms);
	op_transition(c->name, "Waiting", "Running", state->started_s ? "started" : "launched");
	pod_event(c, false, "Created", "Created container: %s", c->name);
	if (state->started_s)
		pod_event(c, false, "Started", "Started container %s", c->name);
	json_each(json_key(facts, "unenforced"), resource)
		pod_event(c, true, "UnsupportedField",
			  "resources.limits.%s is not enforced: the node has no such cgroup controller",
			  json_str_or(resource, "", ""));
}

static void note_end(struct pod *pod, struct container *c, const struct keeper_state *state)
{
	json *terminated = ending_describe(&pod->life, c, op_manifest(), state);
	auto_free char *how = xasprintf("%s, exit code %lld", json_str_or(terminated, "reason", ""),
					(long long)json_int(terminated, "exitCode", 0));
	if (choice_provider()->kill_remains)
		choice_provider()->kill_remains(choice_pod(), c->id);
	log_info("container %s ended: %s", c->name, how);
	life_exited(&pod->life, c, terminated, state->finished_ms ? state->finished_ms : clock_ms());
	op_transition(c->name, "Running", container_state_names[c->state], how);
	if (state->stage == KEEPER_START_FAILED)
		pod_event(c, true, "Failed", "Error: %s", json_str_or(c->ended, "message", ""));
	if (c->state == CONTAINER_WAITING && c->restart_wait_ms)
		pod_event(c, true, "BackOff", "Back-off restarting failed container %s", c->name);
}

static void observe(struct pod *pod, struct container *c)
{
	if (c->state == CONTAINER_LAUNCHING ? !launch_is_handed_over(pod, c) : c->state != CONTAINER_RUNNING)
		return;
	auto_close int dirfd = path_open_instance(c->id);
	if (dirfd < 0 && dirfd != -ENOENT) { /* not being able to look is no news */
		op_wake_at(clock_ms() + SECONDS(1));
		return;
	}
	if (pod->life.ending)
		keeper_order_withdraw(dirfd);
	struct keeper_state state = keeper_state_read(dirfd);
	pod_task(pod, c)->pid = state.pid;
	if (c->state == CONTAINER_LAUNCHING) {
		if (state.stage == KEEPER_NO_ORDER)
			life_launch_undone(&pod->life, c);
		else if (state.stage == KEEPER_ORDERED)
			anchor_ring();
		else if (state.stage >= KEEPER_RUNNING)
			note_start(pod, c, dirfd, &state);
	}
	if (c->state == CONTAINER_RUNNING && (state.stage > KEEPER_RUNNING || state.stage == KEEPER_NO_ORDER))
		note_end(pod, c, &state);
}

static void begin_stop_if_due(struct pod *pod, struct container *c)
{
	const char *image = json_str(life_spec(&pod->life, c, op_manifest()), "image");
	if (c->state == CONTAINER_RUNNING && !c->kill_at_ms && c->kind != CONTAINER_EPHEMERAL &&
	    json_str(c->facts, "specImage") && !json_str_is(c->facts, "specImage", image))
		life_replace(c, clock_ms() + pod_grace_ms());
	if (c->state != CONTAINER_RUNNING || !c->kill_at_ms || c->stop_began_ms)
		return;
	c->stop_began_ms = clock_ms();
	pod_event(c, false, "Killing", "Stopping container %s%s", c->name,
		  c->replaced ? " to start it anew" : "");
}

static void signal_if_due(struct pod *pod, struct container *c)
{
	int64_t next_ms;
	switch (life_signal_due(&pod->life, c, clock_ms(), &next_ms)) {
	case LIFE_STOP:
		/* A successor must know that the exit was asked for; and a signal sent twice beats one never
		 * sent. */
		pod_save(pod);
		instance_signal(c->id, (int)json_int(c->facts, "stopSignal", SIGTERM));
		c->signalled_ms = clock_ms();
		break;
	case LIFE_KILL:
		instance_signal(c->id, SIGKILL);
		next_ms = clock_ms() + SECONDS(1);
		break;
	case LIFE_NO_SIGNAL:
		break;
	}
	if (next_ms)
		op_wake_at(next_ms);
}

void containers_step(struct pod *pod)
{
	life_each(&pod->life, c)
		observe(pod, c);
	life_each(&pod->life, c) {
		begin_stop_if_due(pod, c);
		checks_step(pod, c);
		signal_if_due(pod, c);
		launch_step(pod, c);
	}
	struct err e;
	if (life_anything_runs(&pod->life) && anchor_hold(&e) < 0)
		pod_warn_once(pod, "FailedKeeper", e.text);
}
