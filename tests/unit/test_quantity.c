#include "kube/quantity.h"

#include <inttypes.h>
#include <string.h>

#include "tests/unit/property.h"

static void expect(const char *text, int64_t units, int64_t thousandths)
{
	struct err e;
	int64_t got = 0, got_milli = 0;
	if (quantity_parse(text, &got, &e) < 0 || quantity_parse_milli(text, &got_milli, &e) < 0)
		fail_msg("%s", e.text);
	if (got != units || got_milli != thousandths)
		fail_msg("%s read as %" PRId64 " and %" PRId64 "m", text, got, got_milli);
}

TEST(reads_every_form)
{
	expect("0", 0, 0);
	expect("2", 2, 2000);
	expect("+.5", 1, 500);
	expect("5.", 5, 5000);
	expect("100m", 1, 100);
	expect("1500u", 1, 2);
	expect("1n", 1, 1);
	expect("-1500m", -2, -1500);
	expect("3k", 3000, 3000000);
	expect("1.5Gi", 1610612736, 1610612736000);
	expect("0.1Ki", 103, 102400);
	expect("12e2", 1200, 1200000);
	expect("12E+2", 1200, 1200000);
	expect("12e-2", 1, 120);
	expect("1E", 1000000000000000000, INT64_MAX);
	expect("7Ei", INT64_C(7) << 60, INT64_MAX);
}

TEST(extremes_are_capped_or_rounded_up)
{
	expect("9223372036854775806", INT64_MAX - 1, INT64_MAX);
	expect("9223372036854775807.5", INT64_MAX, INT64_MAX);
	expect("8Ei", INT64_MAX, INT64_MAX);
	expect("-99999999999999999999999999999999999999999Ei", -INT64_MAX, -INT64_MAX);
	expect("1e2000000000", INT64_MAX, INT64_MAX);
	expect("0e2000000000", 0, 0);
	expect("1e-2000000000", 1, 1);
	expect("1.000000000000000000000000000000000000000000000001", 2, 1001);
}

TEST(refuses_what_is_no_quantity)
{
	const char *const bad[] = { NULL, "",    "Mi",  ".",    "1K",    "1mi", "1 Gi",  " 1",
				    "1e", "1,5", "--1", "1GiB", "1e1.5", "0x1", "1.2.3", "1e+-1" };
	for (size_t i = 0; i < COUNT(bad); i++) {
		struct err e;
		int64_t untouched = 7;
		assert_int_equal(quantity_parse(bad[i], &untouched, &e), -EINVAL);
		assert_int_equal(untouched, 7);
		assert_non_null(strstr(e.text, "not a quantity"));
	}
}

static int64_t capped_quotient(__int128 dividend, int divisor)
{
	__int128 quotient = (dividend + divisor - 1) / divisor;
	return quotient > INT64_MAX ? INT64_MAX : (int64_t)quotient;
}

TEST(agrees_with_wide_arithmetic)
{
	static const struct unit {
		const char *suffix;
		int64_t factor;
	} units[] = { { "", 1 },          { "k", 1000 },      { "e6", 1000000 },
		      { "Ki", 1L << 10 }, { "Ti", 1L << 40 }, { "Ei", 1L << 60 } };
	property_rounds(5000) {
		struct unit unit = property_pick(units);
		int64_t whole = property_range(0, INT64_C(1) << property_below(40));
		int fraction = (int)property_below(10000), sign = property_chance(50) ? -1 : 1;
		auto_free char *text =
			xasprintf("%s%" PRId64 ".%04d%s", sign < 0 ? "-" : "", whole, fraction, unit.suffix);
		__int128 exact = (__int128)(whole * 10000 + fraction) * unit.factor;
		expect(text, sign * capped_quotient(exact, 10000), sign * capped_quotient(exact, 10));
	}
}

TEST(both_scales_agree_on_any_text)
{
	property_rounds(20000) {
		auto_free char *text = property_text("0019.+-eEmKi", 8);
		struct err e;
		int64_t units = 0, milli = 0;
		assert_int_equal(quantity_parse(text, &units, &e), quantity_parse_milli(text, &milli, &e));
		if (milli >= 0 && milli < INT64_MAX)
			assert_int_equal(units, capped_quotient(milli, 1000));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_every_form),
		cmocka_unit_test(extremes_are_capped_or_rounded_up),
		cmocka_unit_test(refuses_what_is_no_quantity),
		cmocka_unit_test(agrees_with_wide_arithmetic),
		cmocka_unit_test(both_scales_agree_on_any_text),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
