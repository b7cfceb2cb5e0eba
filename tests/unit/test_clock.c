#include "podvisor/clock.h"

#include "base/backoff.h"
#include "tests/unit/property.h"

TEST(a_time_has_exactly_the_digits_asked_for)
{
	const int64_t ns = 1735787045 * NS_PER_SECOND + 6789;
	assert_string_equal(clock_format(ns, 0).text, "2025-01-02T03:04:05Z");
	assert_string_equal(clock_format(ns, 6).text, "2025-01-02T03:04:05.000006Z");
	assert_string_equal(clock_format(ns, 9).text, "2025-01-02T03:04:05.000006789Z");
	assert_string_equal(clock_format(-1, 3).text, "1969-12-31T23:59:59.999Z");
}

TEST(parsing_honours_offsets_and_refuses_the_rest)
{
	assert_int_equal(clock_parse("2025-01-02T05:34:05.5+02:30"), 1735787045);
	const char *const bad[] = {
		NULL, "", "2025-01-02", "2025-01-02T03:04:05", "2025-13-02T03:04:05Z", "2025-01-02T03:04:05Zx"
	};
	for (size_t i = 0; i < COUNT(bad); i++)
		assert_int_equal(clock_parse(bad[i]), 0);
}

TEST(parsing_undoes_formatting)
{
	property_rounds(2000) {
		int64_t ns = property_range(0, INT64_MAX);
		assert_int_equal(clock_parse(clock_format(ns, (int)property_below(10)).text),
				 ns / NS_PER_SECOND);
	}
}

TEST(a_wait_doubles_and_stays_at_its_cap)
{
	struct backoff b = { 0 };
	for (int i = 0; i < 200; i++)
		assert_int_equal(backoff_next(&b, 10, 300), i < 5 ? 10 << i : 300);
}

TEST(jitter_varies_within_its_share)
{
	int64_t least = INT64_MAX, most = 0;
	for (int i = 0; i < 1000; i++) {
		int64_t wait = backoff_jitter(1000, 20);
		least = wait < least ? wait : least;
		most = wait > most ? wait : most;
	}
	assert_in_range(least, 1000, 1099);
	assert_in_range(most, 1101, 1200);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_time_has_exactly_the_digits_asked_for),
		cmocka_unit_test(parsing_honours_offsets_and_refuses_the_rest),
		cmocka_unit_test(parsing_undoes_formatting),
		cmocka_unit_test(a_wait_doubles_and_stays_at_its_cap),
		cmocka_unit_test(jitter_varies_within_its_share),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
