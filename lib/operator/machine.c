#include "operator/machine.h"

#include "podvisor/clock.h"

/* A cycle of states that never waits must still let a deletion in. */
#define TRANSITIONS_PER_RUN 64

static bool is_state(const struct op_def *def, int index)
{
	return index >= 0 && index < def->state_count;
}

static void enter(struct machine *m, int state)
{
	m->stage = MACHINE_STEPPING;
	m->state = state;
	m->resumes = false;
	m->backoff = (struct backoff){ 0 };
	m->retry_at_ms = 0;
	m->effects->entered(&m->def->states[state]);
}

/* Returns whether the hook has succeeded. One that fails is tried again, without limit. */
static bool run_hook(struct machine *m, int (*hook)(void *, struct err *), const char *reason, int64_t now_ms)
{
	struct err e = { "the hook failed without a message" };
	if (now_ms >= m->retry_at_ms) {
		int r = hook ? hook(m->data, &e) : 0;
		if (r >= 0)
			return r == 0;
		m->effects->hook_failed(reason, e.text);
		m->retry_at_ms = now_ms + backoff_next(&m->backoff, 500, SECONDS(60));
	}
	m->effects->wake_at(m->retry_at_ms);
	return false;
}

void machine_end(struct machine *m, const char *failure)
{
	if (failure) {
		m->failed = true;
		m->effects->failed(failure);
	}
	m->stage = m->deleting ? MACHINE_DEREGISTERING : MACHINE_COMPLETED;
}

/* Returns whether it moved to another state. */
static bool run_step(struct machine *m)
{
	const struct op_state *state = &m->def->states[m->state];
	struct err e = { "the step failed without a message" };
	int r = state->step(m->data, &e);
	m->sleeps = r == OP_SLEEP;
	if (r == OP_WAIT || r == OP_SLEEP)
		return false;
	if (is_state(m->def, r) && state->next & OP_TO(r)) {
		enter(m, r);
		return true;
	}
	if (r >= 0 && r != OP_COMPLETE)
		r = err_msg(&e, -EINVAL, "state %s does not declare a transition to %s", state->name,
			    is_state(m->def, r) ? m->def->states[r].name : "an unknown state");
	machine_end(m, r < 0 ? e.text : NULL);
	return false;
}

void machine_rewind(struct machine *m)
{
	m->stage = MACHINE_REGISTERING;
	m->failed = m->resumes = false;
}

bool machine_may_let_go(const struct machine *m)
{
	return m->stage == MACHINE_FINISHED || (m->stage == MACHINE_DEREGISTERING && m->backoff.failures);
}

void machine_run(struct machine *m, bool deleting, int64_t now_ms)
{
	m->sleeps = false;
	if (deleting && !m->deleting) {
		m->deleting = true;
		if (m->stage != MACHINE_STEPPING || m->state != m->def->deleted)
			enter(m, m->def->deleted);
	}
	if (m->stage == MACHINE_REGISTERING && !m->deleting && !m->registered)
		m->registered = run_hook(m, m->def->on_register, "FailedRegistration", now_ms);
	if (m->stage == MACHINE_REGISTERING && (m->registered || m->deleting))
		enter(m, m->resumes ? m->state : m->def->initial);
	for (int moves = 1; m->stage == MACHINE_STEPPING && run_step(m); moves++) {
		if (moves == TRANSITIONS_PER_RUN) {
			m->effects->wake_at(now_ms);
			return;
		}
	}
	if (m->stage == MACHINE_DEREGISTERING &&
	    run_hook(m, m->def->on_deregister, "FailedDeregistration", now_ms))
		m->stage = MACHINE_FINISHED;
}
