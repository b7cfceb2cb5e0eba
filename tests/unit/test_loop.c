#include "base/loop.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include "podvisor/clock.h"
#include "tests/unit/property.h"

static void quit(void *status)
{
	loop_quit(*(int *)status);
}

static struct {
	struct loop_timer timers[40];
	int64_t due[40]; /* 0: stopped */
	int64_t base;
	int changes_left;
} model;

static void on_model_timer(void *arg);

static void change_a_timer(void)
{
	size_t i = property_below(COUNT(model.timers));
	model.due[i] = property_chance(30) ? 0 : model.base - property_range(0, 30);
	if (model.due[i])
		loop_timer_at(&model.timers[i], model.due[i], on_model_timer, &model.due[i]);
	else
		loop_timer_stop(&model.timers[i]);
}

static void on_model_timer(void *arg)
{
	int64_t due = TAKE_LEAVING(*(int64_t *)arg, 0);
	assert_int_not_equal(due, 0);
	for (size_t i = 0; i < COUNT(model.timers); i++) {
		assert_true(!model.due[i] || model.due[i] >= due);
		assert_int_equal(loop_timer_running(&model.timers[i]), model.due[i] != 0);
	}
	if (model.changes_left-- > 0)
		change_a_timer();
}

TEST(timers_fire_by_due_time_however_they_are_started_and_stopped)
{
	property_rounds(300) {
		struct loop_timer last = { 0 };
		model.base = clock_ms() - 1;
		model.changes_left = 30;
		loop_timer_at(&last, model.base + 1, quit, &(int){ 7 });
		for (size_t changes = property_below(120); changes; changes--)
			change_a_timer();
		assert_int_equal(loop_run(), 7);
		for (size_t i = 0; i < COUNT(model.timers); i++)
			assert_int_equal(model.due[i], 0);
	}
}

TEST(a_timer_is_never_early_however_far_off)
{
	struct loop_timer soon = { 0 }, never = { 0 };
	int64_t start = clock_ms();
	loop_timer_in(&never, INT64_MAX, quit, &(int){ 2 });
	loop_timer_in(&soon, 20, quit, &(int){ 1 });
	assert_int_equal(loop_run(), 1);
	assert_true(clock_ms() >= start + 20);
	loop_timer_stop(&never);
}

static int reads, ticks;

static void count_read(void *arg)
{
	(void)arg;
	if (++reads >= 100 && ticks >= 100)
		loop_quit(0);
	assert_true(reads < 1000);
}

static void count_tick(void *timer)
{
	assert_true(++ticks < 1000);
	loop_timer_in(timer, 0, count_tick, timer);
}

TEST(neither_descriptors_nor_timers_starve_the_other)
{
	struct loop_io io = { 0 };
	struct loop_timer timer = { 0 };
	loop_io_start(&io, eventfd(1, EFD_CLOEXEC), EPOLLIN, count_read, NULL);
	loop_timer_in(&timer, 0, count_tick, &timer);
	assert_int_equal(loop_run(), 0);
	assert_int_equal(io.ready, EPOLLIN);
	loop_io_close(&io);
	loop_timer_stop(&timer);
}

static int freeings;

static void free_both(void *arg)
{
	struct loop_io *pair = arg;
	freeings++;
	loop_io_close(&pair[0]);
	loop_io_close(&pair[1]);
	free(pair);
}

TEST(a_callback_may_free_another_ready_descriptor)
{
	struct loop_io *pair = xcalloc(2, sizeof(*pair));
	struct loop_timer end = { 0 };
	for (int i = 0; i < 2; i++)
		loop_io_start(&pair[i], eventfd(1, EFD_CLOEXEC), EPOLLIN, free_both, pair);
	loop_timer_in(&end, 5, quit, &(int){ 0 });
	loop_run();
	assert_int_equal(freeings, 1);
}

TEST(each_signal_reaches_its_own_handler)
{
	static int signals[3];
	signals[0] = SIGUSR1;
	signals[1] = SIGHUP;
	signals[2] = SIGRTMAX;
	for (size_t i = 0; i < COUNT(signals); i++)
		loop_on_signal(signals[i], quit, &signals[i]);
	for (size_t i = 0; i < COUNT(signals); i++) {
		kill(getpid(), signals[i]);
		assert_int_equal(loop_run(), signals[i]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(timers_fire_by_due_time_however_they_are_started_and_stopped),
		cmocka_unit_test(a_timer_is_never_early_however_far_off),
		cmocka_unit_test(neither_descriptors_nor_timers_starve_the_other),
		cmocka_unit_test(a_callback_may_free_another_ready_descriptor),
		cmocka_unit_test(each_signal_reaches_its_own_handler),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
