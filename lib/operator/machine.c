#include "operator/machine.h"

#include "base/clock.h"

/* A cycle of states that never waits must still let a deletion in. */
#define TRANSITIONS_PER_RUN 64

static bool is_state(const struct op_def *def, int index)
{
	return index >= 0 && index < def->state_count;
}

int machine_check(const struct op_def *def, struct err *e)
{
	if (def->state_count > OP_MAX_STATES || !is_state(def, def->initial) || !is_state(def, def->deleted))
		return err_msg(e, -EINVAL,
			       "a table has 1 to %d states, among them the initial and the deleted one",
			       OP_MAX_STATES);
	uint32_t reached = OP_TO(def->initial) | OP_TO(def->deleted);
	for (int round = 0; round < def->state_count; round++)
		for (int i = 0; i < def->state_count; i++)
			reached |= reached & OP_TO(i) ? def->states[i].next : 0;

	for (int i = 0; i < def->state_count; i++) {
		const struct op_state *state = &def->states[i];
		if (!state->name || !state->step)
			return err_msg(e, -EINVAL, "state %d has no name or no step", i);
		if ((uint64_t)state->next >> def->state_count)
			return err_msg(e, -EINVAL, "state %s leads to a state that does not exist",
				       state->name);
		if (!(reached & OP_TO(i)))
			return err_msg(e, -EINVAL, "state %s cannot be reached", state->name);
	}
	return 0;
}

static void enter(struct machine *m, int state)
{
	m->stage = MACHINE_STEPPING;
	m->state = state;
	m->effects->entered(&m->def->states[state]);
}

static void run_registration(struct machine *m, int64_t now_ms)
{
	struct err e;
	if (now_ms >= m->retry_at_ms) {
		int r = m->def->on_register ? m->def->on_register(m->data, &e) : 0;
		if (r == 0)
			enter(m, m->def->initial);
		if (r >= 0)
			return;
		m->effects->hook_failed("FailedRegistration", e.text);
		m->retry_at_ms = now_ms + backoff_next(&m->backoff, 500, SECONDS(60));
	}
	m->effects->wake_at(m->retry_at_ms);
}

/* Returns whether it moved to another state. */
static bool run_step(struct machine *m)
{
	const struct op_state *state = &m->def->states[m->state];
	struct err e;
	int r = state->step(m->data, &e);
	if (r == OP_WAIT)
		return false;
	if (is_state(m->def, r) && state->next & OP_TO(r)) {
		enter(m, r);
		return true;
	}
	if (r >= 0 && r != OP_COMPLETE)
		r = err_msg(&e, -EINVAL, "state %s does not declare a transition to %s", state->name,
			    is_state(m->def, r) ? m->def->states[r].name : "an unknown state");
	if (r < 0) {
		m->failed = true;
		m->effects->failed(e.text);
	}
	m->stage = m->deleting ? MACHINE_DEREGISTERING : MACHINE_COMPLETED;
	return false;
}

static void run_deregistration(struct machine *m)
{
	struct err e;
	int r = m->def->on_deregister ? m->def->on_deregister(m->data, &e) : 0;
	if (r < 0)
		m->effects->hook_failed("FailedDeregistration", e.text);
	if (r <= 0)
		m->stage = MACHINE_FINISHED;
}

void machine_run(struct machine *m, bool deleting, int64_t now_ms)
{
	if (deleting && !m->deleting) {
		m->deleting = true;
		if (m->stage != MACHINE_STEPPING || m->state != m->def->deleted)
			enter(m, m->def->deleted);
	}
	if (m->stage == MACHINE_REGISTERING)
		run_registration(m, now_ms);
	for (int moves = 1; m->stage == MACHINE_STEPPING && run_step(m); moves++) {
		if (moves == TRANSITIONS_PER_RUN) {
			m->effects->wake_at(now_ms);
			return;
		}
	}
	if (m->stage == MACHINE_DEREGISTERING)
		run_deregistration(m);
}
