#include "podworker/allotment.h"

#include "kube/amounts.h"
#include "podvisor/clock.h"
#include "podworker/choice.h"
#include "podworker/jobs.h"
#include "podworker/volume/volumes.h"
#include "proto/inquiry.h"

static json *spec_of(const struct life *life, const struct container *c, json *pod)
{
	return c->kind == CONTAINER_EPHEMERAL ? NULL : life_spec(life, c, pod);
}

static void impose(const struct life *life)
{
	life_each(life, c)
		if (spec_of(life, c, op_manifest()) && c->allotted)
			json_share(spec_of(life, c, op_manifest()), "resources", c->allotted);
}

static void allot(struct life *life, json *pod)
{
	life_each(life, c)
		json_replace(&c->allotted, json_object_get(json_key(spec_of(life, c, pod), "resources")));
	life->allotted_generation = json_int(pod, "metadata.generation", 0);
}

static bool is_allotted(const struct life *life, json *pod)
{
	life_each(life, c) {
		json *wish = json_key(spec_of(life, c, pod), "resources");
		if (wish && !json_object_equal(wish, c->allotted))
			return false;
	}
	return true;
}

static void withdraw(struct pod *pod)
{
	node_withdraw(&pod->resize.question);
	json_release(&pod->life.resize_pending);
}

/* The question has the only copy of the wish. */
static void ask(struct pod *pod)
{
	json *question = json_new_object(), *wished = json_put_object(question, "pod");
	json_share(wished, "metadata", json_key(op_manifest(), "metadata"));
	json_put(wished, "spec", json_copy(json_key(op_manifest(), "spec")));
	json_put_str(json_put_object(wished, "status"), "qosClass",
		     json_str(op_manifest(), "status.qosClass"));
	node_ask(&pod->resize.question, INQUIRY_RESIZE, question);
}

void allotment_on_manifest(struct pod *pod)
{
	struct life *life = &pod->life;
	int64_t generation = json_int(op_manifest(), "metadata.generation", 0);
	if (!pod->is_judged)
		return;
	/* A record from before there were resizes, or none at all, tells at most what is in force. */
	life_each(life, c) {
		json *in_force = json_key(c->facts, "resources"), *spec = spec_of(life, c, op_manifest());
		if (!c->allotted && spec)
			c->allotted = json_object_get(in_force ? in_force : json_key(spec, "resources"));
	}
	/* A manifest from the disk may be older than the allotment. */
	if (generation > pod->resize.seen_generation && generation >= life->allotted_generation) {
		pod->resize.seen_generation = generation;
		if (is_allotted(life, op_manifest()) || life->ending)
			withdraw(pod);
		else
			ask(pod);
	}
	impose(life);
}

void allotment_admit(struct pod *pod, json *claimed)
{
	allot(&pod->life, claimed);
	allotment_on_manifest(pod);
}

static void take_answer(struct pod *pod)
{
	struct life *life = &pod->life;
	json *answer = pod->resize.question.answer, *wished = json_key(pod->resize.question.body, "pod");
	if (wished && choice_is_loaded() && !choice_provider()->resize) {
		withdraw(pod);
		life->resize_pending = json_new_object();
		json_put_str(life->resize_pending, "reason", "Infeasible");
		json_put_format(life->resize_pending, "message", "The provider %s cannot resize a pod",
				choice_provider()->name);
	} else if (json_str(answer, "reason")) {
		if (!json_object_equal(answer, life->resize_pending))
			op_event(true, NULL,
				 json_str_is(answer, "reason", "Deferred") ? "ResizeDeferred"
									   : "ResizeInfeasible",
				 "%s", json_str_or(answer, "message", ""));
		json_replace(&life->resize_pending, json_object_get(answer));
	} else if (answer) {
		allot(life, wished);
		withdraw(pod);
		impose(life);
		life->is_resizing = true;
		str_set(&life->resize_error, NULL);
		volumes_on_manifest(pod->volumes);
	}
}

static bool has_changed(const struct container *c, const char *resource)
{
	json *in_force = json_key(c->facts, "resources");
	return amounts_in(json_key(in_force, "limits"), resource) !=
		       amounts_in(json_key(c->allotted, "limits"), resource) ||
	       amounts_in(json_key(in_force, "requests"), resource) !=
		       amounts_in(json_key(c->allotted, "requests"), resource);
}

static bool is_behind(const struct container *c)
{
	return c->state == CONTAINER_RUNNING && c->allotted &&
	       !json_object_equal(json_key(c->facts, "resources"), c->allotted);
}

/* Returns whether a container is on its way up or down, so that its cgroup cannot be set yet. */
static bool restart_where_needed(struct life *life)
{
	bool is_unsettled = false;
	life_each(life, c) {
		json_each(is_behind(c) ? json_key(spec_of(life, c, op_manifest()), "resizePolicy") : NULL,
			  policy)
			if (!c->kill_at_ms && json_str_is(policy, "restartPolicy", "RestartContainer") &&
			    has_changed(c, json_str_or(policy, "resourceName", "")))
				life_replace(c, clock_ms() + pod_grace_ms());
		is_unsettled |= c->state == CONTAINER_LAUNCHING || (is_behind(c) && c->kill_at_ms);
	}
	return is_unsettled;
}

static void start_job(struct pod *pod)
{
	json *input = jobs_input(), *instances = json_put_array(input, "instances");
	life_each(&pod->life, c) {
		if (!is_behind(c))
			continue;
		json *instance = json_push(instances, json_new_object());
		json_put_str(instance, "id", c->id);
		json_share(instance, "container", spec_of(&pod->life, c, op_manifest()));
	}
	job_start(&pod->resize.job, &job_resize, input);
}

static void finish(struct life *life)
{
	life_each(life, c)
		if (is_behind(c) && c->facts)
			json_share(c->facts, "resources", c->allotted);
	life->is_resizing = false;
	str_set(&life->resize_error, NULL);
	op_event(false, NULL, "ResizeCompleted", "Pod resize completed");
}

void allotment_step(struct pod *pod)
{
	struct life *life = &pod->life;
	struct err e;
	int r = job_result(&pod->resize.job, &e);
	if (r == 0)
		finish(life);
	if (r < 0) {
		pod_warn_once(pod, "ResizeError", e.text);
		str_set(&life->resize_error, e.text);
	}
	if (!job_is_idle(&pod->resize.job))
		return;
	take_answer(pod);
	if (!life->is_resizing || restart_where_needed(life))
		return;
	if (!life->has_sandbox && job_is_idle(&pod->sandbox_job))
		finish(life);
	else if (life->has_sandbox && choice_provider()->resize && job_may_start(&pod->resize.job) &&
		 pod_save(pod))
		start_job(pod);
}

bool allotment_abandon(struct pod *pod)
{
	if (pod->life.ending) {
		withdraw(pod);
		pod->life.is_resizing = false;
	}
	return job_abandon(&pod->resize.job);
}

void allotment_free(struct pod *pod)
{
	withdraw(pod);
	job_free(&pod->resize.job);
}
