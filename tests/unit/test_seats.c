/* The cap on live workers, against any order of asking and leaving. */
#include "base/loop.h"
#include "supervisor/seats.h"
#include "tests/unit/property.h"

#define WORKERS 12

static struct worker {
	struct slot slot;
	struct seat seat;
	enum { AWAY, WAITING, SEATED } is;
	unsigned passed_over;
} workers[WORKERS];

static size_t count(unsigned state)
{
	size_t n = 0;
	for (size_t i = 0; i < WORKERS; i++)
		n += workers[i].is == state;
	return n;
}

static void seat(struct worker *w)
{
	w->is = SEATED;
	w->passed_over = 0;
	for (size_t i = 0; i < WORKERS; i++)
		workers[i].passed_over += workers[i].is == WAITING;
}

/* In the place of slot.c. */
void slot_proceed(struct slot *slot)
{
	struct worker *w = (struct worker *)slot;
	assert_int_equal(w->is, WAITING);
	assert_true(seat_take(&w->seat, false));
	seat(w);
}

static void quit(void *unused)
{
	(void)unused;
	loop_quit(0);
}

static void let_the_loop_turn(void)
{
	struct loop_timer last = { 0 };
	loop_timer_in(&last, 1, quit, NULL);
	loop_run();
}

TEST(the_cap_holds_no_seat_stays_empty_and_nobody_starves)
{
	static struct seats *kept[4]; /* they last for ever */
	for (size_t i = 0; i < COUNT(kept); i++)
		kept[i] = seats_new((int64_t)i + 1);
	property_rounds(8) {
		size_t cap = 1 + property_below(COUNT(kept));
		for (struct worker *w = workers; w < workers + WORKERS; w++)
			*w = (struct worker){ .seat = { .of = kept[cap - 1], .slot = &w->slot } };
		for (int step = 0; step < 600; step++) {
			struct worker *w = &workers[property_below(WORKERS)];
			if (w->is == SEATED || property_chance(2)) {
				seat_leave(&w->seat);
				*w = (struct worker){ .seat = w->seat };
			} else if (seat_take(&w->seat, w - workers >= 2)) {
				assert_int_equal(count(WAITING), 0);
				seat(w);
			} else {
				w->is = WAITING;
			}
			if (property_chance(15)) {
				let_the_loop_turn();
				assert_true(count(SEATED) == cap || !count(WAITING));
			}
			assert_in_range(count(SEATED), 0, cap);
			assert_in_range(w->passed_over, 0, 2 * WORKERS);
		}
		for (size_t i = 0; i < WORKERS; i++)
			seat_leave(&workers[i].seat);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_cap_holds_no_seat_stays_empty_and_nobody_starves),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
