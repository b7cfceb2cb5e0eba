/* A keeper that finds an order locked, by the child of a keeper that was killed. */
#include <sys/file.h>
#include <unistd.h>

#include "base/file.h"
#include "base/loop.h"
#include "podvisor/clock.h"
#include "podworker/keeper/instances.h"
#include "proto/keeper.h"
#include "tests/unit/scratch.h"

#define INSTANCE KEEPER_INSTANCES "/id"

static int dir, lock;

static void on_change(void)
{
	if (!instances_any())
		loop_quit(0);
}

static void on_overdue(void *unused)
{
	(void)unused;
	loop_quit(1);
}

static void find_it_locked(const char *log_path)
{
	static const char script[] = "echo ran >>runs; setsid -f sh -c 'echo $$' | cat >" INSTANCE "/pid";
	struct keeper_order order = { .log_path = log_path,
				      .argv = (const char *[]){ "/bin/sh", "-c", script, NULL } };
	struct err e;
	scratch_write("runs", "%s", "");
	assert_succeeds(file_make_dirs(AT_FDCWD, INSTANCE, 0700, &e), e);
	dir = open(INSTANCE, O_RDONLY | O_CLOEXEC);
	assert_succeeds(keeper_order_write(dir, &order, &e), e);
	lock = keeper_order_open(dir);
	assert_int_equal(flock(lock, LOCK_EX), 0);
	instances_scan();
	assert_false(instances_are_settled());
	assert_int_equal(keeper_state_read(dir).stage, KEEPER_ORDERED);
}

static void unlock_and_expect(enum keeper_stage stage, const char *runs)
{
	static struct loop_timer deadline;
	close(lock);
	loop_timer_in(&deadline, SECONDS(60), on_overdue, NULL);
	assert_int_equal(loop_run(), 0);
	assert_int_equal(keeper_state_read(dir).stage, stage);
	auto_buf struct buf text = { 0 };
	struct err e;
	assert_succeeds(file_read(AT_FDCWD, "runs", 100, &text, &e), e);
	assert_string_equal(text.data, runs);
	close(dir);
}

TEST(an_order_that_the_child_left_unclaimed_runs_once)
{
	find_it_locked("log");
	unlock_and_expect(KEEPER_EXITED, "ran\n");
}

TEST(an_order_that_the_child_claimed_does_not_run_again)
{
	find_it_locked("log");
	assert_int_equal(keeper_order_claim(dir), 0);
	unlock_and_expect(KEEPER_START_FAILED, "");
}

TEST(an_order_that_is_withdrawn_meanwhile_does_not_run)
{
	find_it_locked("log");
	keeper_order_withdraw(dir);
	unlock_and_expect(KEEPER_NO_ORDER, "");
}

TEST(an_order_without_a_place_for_its_log_fails_and_says_why)
{
	find_it_locked("absent/log");
	unlock_and_expect(KEEPER_START_FAILED, "");
	auto_free char *why = file_first_line(INSTANCE "/error");
	assert_contains(why, "open absent/log");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(an_order_that_the_child_left_unclaimed_runs_once),
		scratch_test(an_order_that_the_child_claimed_does_not_run_again),
		scratch_test(an_order_that_is_withdrawn_meanwhile_does_not_run),
		scratch_test(an_order_without_a_place_for_its_log_fails_and_says_why),
	};
	instances_start(on_change);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
