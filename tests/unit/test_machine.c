/* The operator runtime's life cycle, driven by scripted states and hooks. */
#include "base/buf.h"
#include "operator/machine.h"
#include "operator/table.h"
#include "podworker/states.h"
#include "tests/unit/scratch.h"

enum { FIRST, SECOND, THIRD, LAST, STATES };

static struct script {
	int step[STATES], on_register, on_deregister; /* what each returns */
	struct buf trace;
	int64_t wake_ms;
} script;
static struct machine machine;

static int act(const char *name, int result, struct err *e)
{
	buf_printf(&script.trace, "%s ", name);
	return result < 0 ? err_msg(e, result, "no") : result;
}

static int step(void *data, struct err *e)
{
	(void)data;
	return act("step", script.step[machine.state], e);
}

static int on_register(void *data, struct err *e)
{
	(void)data;
	return act("register", script.on_register, e);
}

static int on_deregister(void *data, struct err *e)
{
	(void)data;
	return act("deregister", script.on_deregister, e);
}

static const struct op_state states[STATES] = {
	[FIRST] = { "First", NULL, step, OP_TO(SECOND) },
	[SECOND] = { "Second", NULL, step, OP_TO(FIRST) | OP_TO(THIRD) | OP_TO(LAST) },
	[THIRD] = { "Third", NULL, step, 0 },
	[LAST] = { "Last", NULL, step, 0 },
};
static const struct op_def def = { .name = "scripted",
				   .api_version = "example.com/v1",
				   .kind = "Script",
				   .plural = "scripts",
				   .states = states,
				   .state_count = STATES,
				   .initial = FIRST,
				   .deleted = LAST,
				   .on_register = on_register,
				   .on_deregister = on_deregister };

static void entered(const struct op_state *state)
{
	buf_printf(&script.trace, "[%s] ", state->name);
}

static void failed(const char *message)
{
	buf_printf(&script.trace, "failed(%s) ", message);
}

static void hook_failed(const char *reason, const char *message)
{
	buf_printf(&script.trace, "%s(%s) ", reason, message);
}

static void wake_at(int64_t due_ms)
{
	script.wake_ms = due_ms;
}

static void reset(void)
{
	static const struct machine_effects effects = { entered, failed, hook_failed, wake_at };
	buf_free(&script.trace);
	script = (struct script){ .step = { OP_WAIT, OP_WAIT, OP_WAIT, OP_WAIT } };
	machine = (struct machine){ .def = &def, .effects = &effects };
}

static const char *run(bool deleting, int64_t now_ms)
{
	buf_free(&script.trace);
	script.wake_ms = -1;
	machine_run(&machine, deleting, now_ms);
	return buf_str(&script.trace);
}

TEST(it_registers_steps_completes_and_is_deleted)
{
	reset();
	script.step[FIRST] = SECOND;
	assert_string_equal(run(false, 0), "register [First] step [Second] step ");
	script.step[SECOND] = THIRD;
	script.step[THIRD] = script.step[LAST] = OP_COMPLETE;
	assert_string_equal(run(false, 0), "step [Third] step ");
	assert_string_equal(run(false, 0), "");
	assert_false(machine_may_let_go(&machine));
	assert_string_equal(run(true, 0), "[Last] step deregister ");
	assert_true(machine_may_let_go(&machine));
	assert_string_equal(run(true, 0), "");
}

TEST(registration_is_retried_with_a_growing_wait)
{
	reset();
	script.on_register = -EIO;
	int64_t now = 0;
	for (int i = 0; i < 20; i++) {
		assert_string_equal(run(false, now), "register FailedRegistration(no) ");
		assert_int_equal(script.wake_ms - now, i < 7 ? 500 << i : 60000);
		assert_string_equal(run(false, script.wake_ms - 1), "");
		now = script.wake_ms;
	}
	script.on_register = 0;
	assert_string_equal(run(false, now), "register [First] step ");
}

TEST(an_object_first_seen_deleting_goes_straight_to_the_deleted_state)
{
	reset();
	assert_string_equal(run(true, 0), "[Last] step ");
}

TEST(deletion_does_not_enter_the_deleted_state_a_second_time)
{
	reset();
	script.step[FIRST] = SECOND;
	script.step[SECOND] = LAST;
	run(false, 0);
	assert_string_equal(run(true, 0), "step ");
}

TEST(an_undeclared_transition_fails_by_name)
{
	reset();
	script.step[FIRST] = THIRD;
	assert_contains(run(false, 0), "failed(state First does not declare a transition to Third)");
	assert_true(machine.failed);
	assert_string_equal(run(false, 0), "");
}

TEST(a_failed_deregistration_lets_the_object_go_and_is_retried)
{
	reset();
	script.step[LAST] = -EIO;
	script.on_deregister = -EBUSY;
	assert_string_equal(run(true, 0), "[Last] step failed(no) deregister FailedDeregistration(no) ");
	assert_true(machine_may_let_go(&machine));
	script.on_deregister = 0;
	assert_string_equal(run(true, script.wake_ms), "deregister ");
	assert_int_equal(machine.stage, MACHINE_FINISHED);
}

TEST(a_cycle_that_never_waits_yields_to_the_loop)
{
	reset();
	script.step[FIRST] = SECOND;
	script.step[SECOND] = FIRST;
	run(false, 7);
	assert_int_equal(script.wake_ms, 7);
}

TEST(deletion_interrupts_whatever_came_before)
{
	static const int results[] = { FIRST, SECOND, THIRD, LAST, OP_WAIT, OP_WAIT, OP_COMPLETE, -EIO, 77 };
	static const int hook_results[] = { 0, 0, OP_WAIT, -EIO };
	property_rounds(2000) {
		reset();
		for (size_t runs = property_below(6); runs--;) {
			for (int i = 0; i < STATES; i++)
				script.step[i] = property_pick(results);
			script.on_register = property_pick(hook_results);
			assert_lacks(run(false, property_range(0, 2000)), "deregister");
			assert_false(machine_may_let_go(&machine));
		}
		bool was_there = machine.stage == MACHINE_STEPPING && machine.state == LAST;
		script.step[LAST] = OP_COMPLETE;
		assert_string_equal(run(true, 0), was_there ? "step deregister " : "[Last] step deregister ");
	}
}

TEST(a_successor_registers_and_goes_on_where_its_predecessor_was)
{
	reset();
	machine.state = SECOND;
	machine.resumes = true;
	assert_string_equal(run(false, 0), "register [Second] step ");

	reset();
	machine.state = THIRD;
	machine.resumes = machine.deleting = true;
	assert_string_equal(run(true, 0), "[Third] step ");
}

TEST(a_second_run_forgets_a_failure_and_does_not_register_again)
{
	reset();
	script.step[FIRST] = -EIO;
	assert_string_equal(run(false, 0), "register [First] step failed(no) ");
	machine_rewind(&machine);
	script.step[FIRST] = OP_SLEEP;
	assert_string_equal(run(false, 0), "[First] step ");
	assert_false(machine.failed);
	assert_true(machine.sleeps);
}

TEST(tables_are_checked)
{
	struct err e;
	assert_succeeds(table_check(&pod_operator, &e), e);
	struct op_state copy[STATES] = { states[0], states[1], states[2], states[3] };
	struct op_def broken = def;
	broken.states = copy;
	copy[SECOND].next = OP_TO(FIRST);
	assert_true(table_check(&broken, &e) < 0);
	assert_string_equal(e.text, "state Third cannot be reached");
	copy[FIRST].next |= OP_TO(STATES);
	assert_true(table_check(&broken, &e) < 0);
	assert_string_equal(e.text, "state First has a transition to state 4, which is not declared");
	broken.deleted = STATES;
	assert_true(table_check(&broken, &e) < 0);
	assert_contains(e.text, "the deleted one");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(it_registers_steps_completes_and_is_deleted),
		cmocka_unit_test(registration_is_retried_with_a_growing_wait),
		cmocka_unit_test(an_object_first_seen_deleting_goes_straight_to_the_deleted_state),
		cmocka_unit_test(deletion_does_not_enter_the_deleted_state_a_second_time),
		cmocka_unit_test(an_undeclared_transition_fails_by_name),
		cmocka_unit_test(a_failed_deregistration_lets_the_object_go_and_is_retried),
		cmocka_unit_test(a_cycle_that_never_waits_yields_to_the_loop),
		cmocka_unit_test(deletion_interrupts_whatever_came_before),
		cmocka_unit_test(a_successor_registers_and_goes_on_where_its_predecessor_was),
		cmocka_unit_test(a_second_run_forgets_a_failure_and_does_not_register_again),
		cmocka_unit_test(tables_are_checked),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
