#include "podworker/launch.h"

#include <string.h>

#include "base/text.h"
#include "podvisor/clock.h"
#include "podworker/choice.h"
#include "podworker/env.h"
#include "podworker/grants.h"
#include "podworker/jobs.h"
#include "podworker/pull.h"
#include "podworker/security.h"
#include "podworker/turn.h"
#include "podworker/volume/binds.h"
#include "podworker/volume/volumes.h"

/* An object that cannot be read is worth a reason only if that lasts: a 403 just after binding does not. */
#define SOURCE_PATIENCE_MS SECONDS(3)

static void obstruct(struct pod *pod, struct container *c, const char *reason, const char *message)
{
	bool is_first = !TAKE_LEAVING(pod_task(pod, c)->obstacle_reported, true);
	if (is_first || !text_equal(c->obstacle, reason) || !text_equal(c->obstacle_message, message))
		pod_event(c, true, "Failed", "Error: %s", message);
	life_obstructed(c, reason, message);
}

bool launch_is_handed_over(struct pod *pod, struct container *c)
{
	struct job *job = &pod_task(pod, c)->preparation;
	struct err e;
	if (pod->life.ending)
		return job_abandon(job);
	int r = job_result(job, &e);
	json_each(r == 0 ? json_key(job->output, "warnings") : NULL, warning)
		pod_event(c, true, json_str(warning, "reason"), "%s", json_str(warning, "message"));
	if (r < 0)
		obstruct(pod, c,
			 text_starts(e.text, BINDS_SUBPATH_FAILURE) ? "CreateContainerConfigError"
								    : "CreateContainerError",
			 e.text);
	return job_is_idle(job);
}

/* Returns whether no instance is left. */
static bool remove_instance(struct pod *pod, struct container *c)
{
	struct job *job = &pod_task(pod, c)->removal;
	struct err e;
	int r = job_result(job, &e);
	if (r < 0)
		pod_warn_once(pod, "FailedRemoveContainer", e.text);
	if (r == 0)
		c->id[0] = '\0';
	/* Its files hold its exit code until the record does. */
	if (*c->id && job_may_start(job) && pod_save(pod)) {
		json *input = jobs_input();
		json_put_str(input, "id", c->id);
		job_start(job, &job_remove, input);
	}
	return !*c->id;
}

static bool backoff_has_passed(struct container *c, json *spec)
{
	if (json_str(c->facts, "specImage") && !json_str_is(c->facts, "specImage", json_str(spec, "image"))) {
		c->backoff = (struct backoff){ 0 };
		c->restart_at_ms = c->restart_wait_ms = 0;
	}
	if (clock_ms() >= c->restart_at_ms)
		return true;
	op_wake_at(c->restart_at_ms);
	return false;
}

/* Returns whether `process` is whole. */
static bool resolve(struct pod *pod, struct container *c, json *spec, json *image, json *process)
{
	struct downward facts = pod_facts(pod);
	int64_t impatient_ms = pod_task(pod, c)->pull_began_ms + SOURCE_PATIENCE_MS;
	struct err e;
	/* Without an image, only the provider knows who runs a container that names no user. */
	bool knows_user = choice_provider()->flags & PROVIDER_IMAGES ||
			  security_field(op_manifest(), spec, "runAsUser");
	int r = knows_user ? security_check_non_root(op_manifest(), spec, json_str(image, "config.User"), &e)
			   : 0;
	r = r < 0 ? r : env_resolve(&facts, spec, process, &e);
	if (r == -EAGAIN && clock_ms() < impatient_ms)
		op_wake_at(impatient_ms);
	else if (r < 0 && *e.text)
		obstruct(pod, c, r == -EILSEQ ? "CreateContainerError" : "CreateContainerConfigError",
			 e.text);
	return r == 0;
}

/*
 * Returns whether the container may go on, with "target" in the input if it has a PID namespace to join.
 * As with kubelet, its target must have run even where the pod has only one such namespace.
 */
static bool find_target(struct pod *pod, struct container *c, json *spec, json *input)
{
	const char *name = json_str_or(spec, "targetContainerName", NULL);
	if (c->kind != CONTAINER_EPHEMERAL || !name)
		return true;
	const struct container *target = life_find(&pod->life, name);
	struct err e;
	if (!target || !target->starts) {
		err_msg(&e, -ESRCH, "unable to find target container %s", name);
		obstruct(pod, c, "CreateContainerConfigError", e.text);
		return false;
	}
	if (json_flag(op_manifest(), "spec.hostPID", false) ||
	    json_flag(op_manifest(), "spec.shareProcessNamespace", false))
		return true;
	if (target->state != CONTAINER_RUNNING) {
		err_msg(&e, -ESRCH, "target container %s is not running", name);
		obstruct(pod, c, "CreateContainerError", e.text);
		return false;
	}
	json_put_str(input, "target", target->id);
	return true;
}

static void launch(struct pod *pod, struct container *c, json *spec, json *image)
{
	struct task *task = pod_task(pod, c);
	auto_json json *input = jobs_input();
	if (!job_may_start(&task->preparation) || !find_target(pod, c, spec, input) ||
	    !resolve(pod, c, spec, image, json_put_object(input, "process")))
		return;
	/* Before the grants, whose answer serves only once. */
	if (!c->starts && !turn_take())
		return;
	struct err e;
	if (grants_add(task, c, spec, input, &e) < 0) {
		if (*e.text)
			obstruct(pod, c, "CreateContainerError", e.text);
		return;
	}

	char id[KEEPER_ID_LEN + 1];
	text_random_hex(id, KEEPER_ID_LEN);
	life_launching(c, id);
	if (!pod_save(pod)) {
		life_launch_undone(&pod->life, c);
		c->id[0] = '\0';
		return;
	}
	json_put_str(input, "id", id);
	json_put_int(input, "attempt", c->starts);
	json_share(input, "container", spec);
	json_share(input, "image", image);
	job_start(&task->preparation, &job_prepare, TAKE(input));
}

/* What runs goes on when its provider is disabled or lost, but does not start again. */
static bool provider_may_start(struct pod *pod, struct container *c)
{
	const char *why = choice_obstacle();
	if (why && *why)
		obstruct(pod, c, "CreateContainerError", why);
	return !why;
}

void launch_step(struct pod *pod, struct container *c)
{
	struct life *life = &pod->life;
	json *spec = life_spec(life, c, op_manifest());
	if (life->ending) {
		pull_forget(pod_task(pod, c));
		node_withdraw(&pod_task(pod, c)->devices);
	}
	/* At the pod's end, its instances go with the sandbox. */
	if (life->ending || life_is_over(life) || c->state == CONTAINER_LAUNCHING ||
	    c->state == CONTAINER_RUNNING)
		return;
	bool is_clear = remove_instance(pod, c);
	if (pod_task(pod, c)->refusal) {
		life_obstructed(c, "CreateContainerConfigError", pod_task(pod, c)->refusal);
		return;
	}
	json *image =
		spec && life_is_due(life, c) && backoff_has_passed(c, spec) && provider_may_start(pod, c)
			? pull_step(pod, c)
			: NULL;
	if (image && is_clear && life_may_launch(life, c) && volumes_allow_launch(pod->volumes, spec))
		launch(pod, c, spec, image);
}
