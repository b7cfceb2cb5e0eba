/*
 * A quantity's value agrees with floating-point arithmetic, with its value in
 * thousandths, with its negative and with itself written out.
 */
#include <inttypes.h>
#include <math.h>

#include "kube/quantity.h"
#include "tests/fuzz/fuzz.h"

static long double estimate(const char *text)
{
	static const char decimal[] = "num kMGTPE", binary[] = " KMGTPE";
	char *suffix;
	long double number = fabsl(strtold(text, &suffix));
	if (!*suffix)
		return number;
	return suffix[1] == 'i' ? ldexpl(number, 10 * (int)(strchr(binary, *suffix) - binary))
				: number * powl(1000, strchr(decimal, *suffix) - decimal - 3);
}

static int64_t value_of(const char *text)
{
	int64_t units = 0;
	struct err e;
	require(quantity_parse(text, &units, &e) == 0);
	return units;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	auto_free char *text = fuzz_text(data, size);
	int64_t units = 7, milli = 7;
	struct err e = { "" };
	int r = quantity_parse(text, &units, &e);
	require(quantity_parse_milli(text, &milli, &e) == r);
	if (r < 0) {
		require(*e.text && units == 7 && milli == 7);
		return 0;
	}
	long double expected = fminl(estimate(text), INT64_MAX), got = llabs(units);
	require(got >= expected * (1 - 1e-15L) && got <= expected * (1 + 1e-15L) + 1);
	require(llabs(milli) == INT64_MAX || llabs(units) == llabs(milli) / 1000 + (milli % 1000 != 0));

	auto_free char *opposite = xasprintf("%s%s", *text == '-' ? "" : "-", text + strspn(text, "+-"));
	auto_free char *plain = xasprintf("%" PRId64, units);
	require(*text == '-' ? units <= 0 : units >= 0);
	require(value_of(opposite) == -units);
	require(value_of(plain) == units);
	return 0;
}
