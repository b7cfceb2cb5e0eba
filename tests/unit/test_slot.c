/* The supervisor's machine for one child, against any order of deaths, orders, pings and timers. */
#include <signal.h>

#include "base/log.h"
#include "base/text.h"
#include "proto/settings.h"
#include "supervisor/host.h"
#include "supervisor/slot.h"
#include "tests/unit/scratch.h"

/* What the slot's children would have seen. These take the place of child.c and host.c. */
static struct {
	int started, deaths;
	bool was_asked, was_killed;
} seen;

int child_start(struct child *c, const struct child_plan *plan, loop_fn *on_exit, void *arg, struct err *e)
{
	assert_int_equal(c->pid, 0);
	assert_true(plan->dies_with_us);
	if (property_chance(5))
		return err_set(e, -EAGAIN, "fork");
	*c = (struct child){ .pid = ++seen.started, .on_exit = on_exit, .arg = arg };
	seen.was_asked = seen.was_killed = false;
	return 0;
}

int child_adopt(struct child *c, pid_t pid, const struct child_plan *plan, loop_fn *on_exit, void *arg,
		struct err *e)
{
	(void)pid;
	return child_start(c, plan, on_exit, arg, e);
}

void child_signal(const struct child *c, int signo)
{
	assert_true(c->pid);
	seen.was_asked |= signo == SIGTERM;
	seen.was_killed |= signo == SIGKILL;
}

int child_wait(pid_t pid)
{
	(void)pid;
	return 0;
}

char *child_sibling(const char *name)
{
	return xstrdup(name);
}

void host_mend(void)
{
}

int64_t host_memory_of(pid_t pid)
{
	return pid;
}

static void on_entry(void)
{
}

static void on_died(struct slot *slot, const char *why, bool killed)
{
	(void)slot;
	assert_int_equal(killed, text_starts(why, "killed by signal 9"));
	seen.deaths++;
}

static void end_child(struct slot *slot)
{
	static const int codes[] = { 0, 1, 128 + SIGKILL, 128 + SIGSEGV };
	int deaths = seen.deaths;
	bool was_asked = seen.was_asked;
	slot->child.pid = 0;
	slot->child.code = seen.was_killed ? 128 + SIGKILL : property_pick(codes);
	slot->child.on_exit(slot->child.arg);
	assert_true(was_asked || seen.deaths == deaths + 1);
	assert_non_null(slot->last_death);
}

static void fire_timer(struct slot *slot)
{
	struct loop_timer due = slot->timer;
	assert_in_range(due.due_ms, 0, clock_ms() + SECONDS(slot->is_urgent ? 5 : 30));
	loop_timer_stop(&slot->timer);
	due.fn(due.arg);
}

TEST(a_wanted_child_runs_or_is_due_and_only_silence_or_delay_kills_it)
{
	static const struct slot_hooks hooks = { .died = on_died };
	log_configure(LEVEL_ERROR, FORMAT_TEXT);
	settings.run_dir = ".";
	journal_start(on_entry);
	journal_prepare(NULL);
	property_rounds(300) {
		struct slot slot = { .role = "watcher", .is_urgent = property_chance(50), .hooks = &hooks };
		bool wanted = false;
		int silent_checks = 0;
		slot_init(&slot);
		for (int step = 0; step < 100; step++) {
			int started = seen.started;
			size_t action = property_below(10);
			wanted = action == 0 || action == 1 || (wanted && action != 2);
			if (action == 0) {
				slot_start(&slot, "start");
			} else if (action == 1) {
				slot_replace(&slot, "replace");
			} else if (action == 2) {
				slot_stop(&slot, "stop");
			} else if (action <= 4 && slot.child.pid) {
				end_child(&slot);
			} else if (action == 5 && loop_timer_running(&slot.timer)) {
				fire_timer(&slot);
			} else if (action == 6 && slot.child.pid && !seen.was_killed) {
				slot_heard(&slot);
				slot_in_charge(&slot);
				silent_checks = 0;
				assert_int_equal(slot.state, seen.was_asked ? SLOT_STOPPING : SLOT_RUNNING);
			} else {
				slots_check(true);
				silent_checks++;
			}
			silent_checks = seen.started == started ? silent_checks : 0;

			assert_true(wanted || seen.started == started);
			if (!slot.child.pid) {
				assert_int_equal(slot.state, wanted ? SLOT_BACKOFF : SLOT_EXITED);
				assert_int_equal(loop_timer_running(&slot.timer), wanted);
			} else if (seen.was_asked) {
				assert_true(seen.was_killed || loop_timer_running(&slot.timer));
			} else {
				assert_true(wanted);
				assert_int_equal(seen.was_killed, silent_checks >= 3);
			}
		}
		slot_free(&slot);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wanted_child_runs_or_is_due_and_only_silence_or_delay_kills_it),
	};
	return cmocka_run_group_tests(tests, scratch_enter, scratch_leave);
}
