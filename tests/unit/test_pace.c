/* How long an attacher may keep its container waiting. */
#include "podworker/keeper/pace.h"
#include "tests/unit/property.h"

TEST(one_that_stalls_is_waited_for_so_long_whatever_it_took_before)
{
	struct pace pace = { 0 };
	assert_int_equal(pace_note(&pace, 1, 100 << 20, false), 5000);
	assert_int_equal(pace_note(&pace, 90000, 0, true), 5000);
	assert_int_equal(pace_note(&pace, 94000, 0, true), 1000);
	assert_int_equal(pace_note(&pace, 95000, 0, true), 0);
}

TEST(a_keeper_that_was_held_up_does_not_blame_one_that_has_read)
{
	struct pace pace = { 0 };
	pace_note(&pace, 1, 0, true);
	assert_int_equal(pace_note(&pace, 60000, 65536, true), 250);
}

/* It takes a share of the pace, in bursts. Returns how long it lasted, up to ten minutes. */
static int64_t read_at(int64_t percent)
{
	struct pace pace = { 0 };
	int64_t now_ms = 1, patience_ms = pace_note(&pace, now_ms, 0, true);
	while (now_ms < 600000) {
		int64_t pause_ms = property_range(1, 4000);
		if (pause_ms >= patience_ms)
			return now_ms + patience_ms;
		now_ms += pause_ms;
		int64_t taken = pause_ms * PACE_BYTES_PER_S * percent / 100000;
		patience_ms = pace_note(&pace, now_ms, (size_t)taken, true);
	}
	return 600000;
}

TEST(one_that_keeps_the_pace_stays_and_one_that_trickles_goes)
{
	property_rounds(200) {
		assert_int_equal(read_at(property_range(100, 1000)), 600000);
		assert_in_range(read_at(property_range(0, 50)), 5000, 10100);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(one_that_stalls_is_waited_for_so_long_whatever_it_took_before),
		cmocka_unit_test(a_keeper_that_was_held_up_does_not_blame_one_that_has_read),
		cmocka_unit_test(one_that_keeps_the_pace_stays_and_one_that_trickles_goes),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
