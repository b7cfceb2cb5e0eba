#include "podworker/probe/probe.h"

#include <sys/param.h>

#include "podvisor/clock.h"
#include "podworker/probe/action.h"
#include "podworker/probe/errand.h"

static const struct {
	const char *field, *title, *word;
} kinds[PROBE_KIND_COUNT] = {
	[PROBE_STARTUP] = { "startupProbe", "Startup", "startup" },
	[PROBE_LIVENESS] = { "livenessProbe", "Liveness", "liveness" },
	[PROBE_READINESS] = { "readinessProbe", "Readiness", "readiness" },
};

static void on_due(void *arg);

static json *container_spec(const struct probe *p)
{
	return life_spec(p->life, p->container, op_manifest());
}

static json *spec_of(const struct probe *p)
{
	return json_key(container_spec(p), kinds[p->kind].field);
}

/* Readiness goes on while the container is being stopped. */
static bool is_wanted(const struct probe *p)
{
	const struct container *c = p->container;
	if (!spec_of(p) || c->state != CONTAINER_RUNNING || c->awaits_post_start)
		return false;
	if (p->kind == PROBE_READINESS)
		return !c->awaits_startup;
	return !c->kill_at_ms && c->awaits_startup == (p->kind == PROBE_STARTUP);
}

static void condemn(struct probe *p)
{
	struct container *c = p->container;
	int64_t own_s = json_int(spec_of(p), "terminationGracePeriodSeconds", -1);
	life_sicken(c, clock_ms() + (own_s >= 0 ? SECONDS(MIN(own_s, INT32_MAX)) : pod_grace_ms()));
	c->stop_began_ms = clock_ms();
	pod_event(c, false, "Killing", "Container %s failed %s probe%s", c->name, kinds[p->kind].word,
		  p->life->policy != RESTART_NEVER || c->kind == CONTAINER_SIDECAR ? ", will be restarted"
										   : "");
}

static void act_on(struct probe *p, bool passed)
{
	struct container *c = p->container;
	if (p->kind == PROBE_READINESS ? c->unready != passed : passed && p->kind == PROBE_LIVENESS)
		return;
	if (p->kind == PROBE_READINESS) {
		c->unready = !passed;
		op_transition(c->name, passed ? "Unready" : "Ready", passed ? "Ready" : "Unready",
			      "readiness probe");
	} else if (passed) {
		life_startup_passed(p->life, c);
		op_transition(c->name, "Starting", "Started", "startup probe");
	} else {
		condemn(p);
	}
	op_wake(NULL);
}

static void count(struct probe *p, json *outcome)
{
	const char *title = kinds[p->kind].title, *message = outcome_message(outcome);
	enum result result = outcome_result(outcome);
	if (!p->is_on || !is_wanted(p))
		return;
	enum tally_news news = tally_add(&p->tally, result, clock_ms());
	loop_timer_at(&p->timer, p->tally.due_ms, on_due, p);
	if (result == RESULT_WARNING)
		pod_event(p->container, true, "ProbeWarning", "%s probe warning: %s", title, message);
	if (news == TALLY_DISCARDED)
		pod_event(p->container, true, "Unhealthy",
			  "%s probe errored and resulted in unknown state: %s", title, message);
	if (news == TALLY_FAILURE || news == TALLY_FAILED)
		pod_event(p->container, true, "Unhealthy", "%s probe failed: %.1024s", title, message);
	if (news == TALLY_FAILED || news == TALLY_PASSED)
		act_on(p, news == TALLY_PASSED);
}

static void count_error(struct probe *p, const struct err *e)
{
	auto_json json *outcome = outcome_new(RESULT_ERROR, "%s", e->text);
	count(p, outcome);
}

static void on_direct_done(void *arg, json *outcome)
{
	struct probe *p = arg;
	if (outcome) {
		count(p, outcome);
		return;
	}
	p->needs_prober = true; /* from now on, so that its server is not asked twice each time */
	loop_timer_in(&p->timer, 0, on_due, p);
}

static void on_due(void *arg)
{
	struct probe *p = arg;
	struct err e;
	auto_json json *action = action_of_probe(spec_of(p), container_spec(p),
						 json_str(json_item(p->life->pod_ips, 0), ""), &e);
	if (!action)
		count_error(p, &e);
	else if (p->needs_prober || !direct_start(&p->direct, action, on_direct_done, p))
		errand_start(&p->errand, p->container->id, kinds[p->kind].word, action, false);
}

/* An errand is left to run out, because only it can end its command. */
static void turn_off(struct probe *p)
{
	p->is_on = p->needs_prober = false;
	loop_timer_stop(&p->timer);
	direct_stop(&p->direct);
}

void probe_step(struct probe *p)
{
	struct err e;
	int r = job_result(&p->errand, &e);
	if (r < 0)
		count_error(p, &e);
	else if (r == 0)
		count(p, json_key(p->errand.output, "outcome"));

	if (!is_wanted(p)) {
		turn_off(p);
	} else if (!p->is_on && job_is_idle(&p->errand)) {
		p->is_on = true;
		tally_begin(&p->tally, spec_of(p), p->kind == PROBE_READINESS && p->container->unready,
			    p->container->started_ms, clock_ms());
		loop_timer_at(&p->timer, p->tally.due_ms, on_due, p);
	}
}

void probe_end(struct probe *p)
{
	turn_off(p);
	job_cancel(&p->errand);
}
