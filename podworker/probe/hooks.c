#include "podworker/probe/hooks.h"

#include <sys/param.h>

#include "podvisor/clock.h"
#include "podworker/probe/action.h"
#include "podworker/probe/errand.h"
#include "podworker/probe/outcome.h"

static json *sleep_since(int64_t began_ms, json *hook)
{
	int64_t due_ms = began_ms + SECONDS(MIN(json_int(hook, "sleep.seconds", 0), INT32_MAX));
	if (clock_ms() >= due_ms)
		return outcome_new(RESULT_SUCCESS, "%s", "");
	op_wake_at(due_ms);
	return NULL;
}

/* A new outcome, or NULL while it runs. */
static json *run(struct job *job, struct pod *pod, struct container *c, const char *name, int64_t began_ms)
{
	json *spec = life_spec(&pod->life, c, op_manifest()),
	     *hook = json_key(json_key(spec, "lifecycle"), name);
	struct err e;
	if (json_key(hook, "sleep"))
		return sleep_since(began_ms, hook);
	int r = job_result(job, &e);
	if (r == 0)
		return json_object_get(json_key(job->output, "outcome"));
	if (r < 0) /* our fault, not the hook's */
		pod_event(c, true, "HookInterrupted", "The %s hook will run again: %s", name, e.text);
	if (!job_may_start(job))
		return NULL;
	auto_json json *action =
		action_of_hook(hook, spec, json_str(json_item(pod->life.pod_ips, 0), ""), &e);
	if (!action)
		return outcome_new(RESULT_ERROR, "%s", e.text);
	errand_start(job, c->id, name, action, true);
	return NULL;
}

static bool has_failed(json *outcome)
{
	return outcome_result(outcome) == RESULT_FAILURE || outcome_result(outcome) == RESULT_ERROR;
}

/*
 * As with kubelet, Events do not say why a hook failed: its output may hold secrets, and more people
 * can read Events than pods.
 */
static void tend_post_start(struct hooks *hooks, struct pod *pod, struct container *c)
{
	auto_json json *outcome = run(&hooks->post_start, pod, c, "postStart", c->started_ms);
	if (!outcome)
		return;
	if (has_failed(outcome)) {
		auto_free char *message =
			xasprintf("PostStartHook failed: %.1024s", outcome_message(outcome));
		pod_event(c, true, "FailedPostStartHook", "PostStartHook failed");
		life_post_start_failed(c, message, clock_ms() + pod_grace_ms());
	} else {
		life_post_start_passed(&pod->life, c);
	}
	op_wake(NULL);
}

static void tend_pre_stop(struct hooks *hooks, struct pod *pod, struct container *c)
{
	auto_json json *outcome = run(&hooks->pre_stop, pod, c, "preStop", c->stop_began_ms);
	if (!outcome)
		return;
	if (has_failed(outcome))
		pod_event(c, true, "FailedPreStopHook", "PreStopHook failed");
	c->pre_stop_done = true;
}

void hooks_step(struct hooks *hooks, struct pod *pod, struct container *c)
{
	if (c->awaits_post_start && !c->kill_at_ms)
		tend_post_start(hooks, pod, c);
	if (c->stop_began_ms && life_awaits_pre_stop(c, clock_ms()))
		tend_pre_stop(hooks, pod, c);
}

void hooks_end(struct hooks *hooks)
{
	job_cancel(&hooks->post_start);
	job_cancel(&hooks->pre_stop);
}
