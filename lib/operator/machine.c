#include "operator/machine.h"

#include "podvisor/clock.h"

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

json *machine_graph(const struct op_def *def)
{
	json *graph = json_new_object();
	json_put_str(graph, "initial", def->states[def->initial].name);
	json_put_str(graph, "deleted", def->states[def->deleted].name);
	for (const struct op_state *state = def->states; state < def->states + def->state_count; state++) {
		json *entry = json_push(json_put_array(graph, "states"), json_new_object());
		json_put_str(entry, "name", state->name);
		json *next = json_put_array(entry, "next");
		for (int i = 0; i < def->state_count; i++)
			if (state->next & OP_TO(i))
				json_push_str(next, def->states[i].name);
	}
	return graph;
}

static void enter(struct machine *m, int state)
{
	m->stage = MACHINE_STEPPING;
	m->state = state;
	m->backoff = (struct backoff){ 0 };
	m->retry_at_ms = 0;
	m->effects->entered(&m->def->states[state]);
}

/* Returns whether the hook has succeeded. One that fails is tried again, without limit. */
static bool run_hook(struct machine *m, int (*hook)(void *, struct err *), const char *reason, int64_t now_ms)
{
	struct err e;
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

bool machine_may_let_go(const struct machine *m)
{
	return m->stage == MACHINE_FINISHED || (m->stage == MACHINE_DEREGISTERING && m->backoff.failures);
}

void machine_run(struct machine *m, bool deleting, int64_t now_ms)
{
	if (deleting && !m->deleting) {
		m->deleting = true;
		if (m->stage != MACHINE_STEPPING || m->state != m->def->deleted)
			enter(m, m->def->deleted);
	}
	if (m->stage == MACHINE_REGISTERING && run_hook(m, m->def->on_register, "FailedRegistration", now_ms))
		enter(m, m->def->initial);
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
