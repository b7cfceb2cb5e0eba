#include "kube/quantity.h"

#include <stdbool.h>
#include <string.h>

#include "base/text.h"

#define DIGITS "0123456789"

/* digits * 10^exponent * 2^shift. The digits stay text, so that any number of them is exact. */
struct quantity {
	bool negative;
	struct buf digits;
	int64_t exponent;
	int shift;
};

static const struct {
	const char *text;
	int exponent, shift;
} suffixes[] = {
	{ "n", -9, 0 },  { "u", -6, 0 },  { "m", -3, 0 },  { "", 0, 0 },    { "k", 3, 0 },   { "M", 6, 0 },
	{ "G", 9, 0 },   { "T", 12, 0 },  { "P", 15, 0 },  { "E", 18, 0 },  { "Ki", 0, 10 }, { "Mi", 0, 20 },
	{ "Gi", 0, 30 }, { "Ti", 0, 40 }, { "Pi", 0, 50 }, { "Ei", 0, 60 },
};

static bool read_suffix(const char *text, struct quantity *q)
{
	for (size_t i = 0; i < COUNT(suffixes); i++) {
		if (text_equal(text, suffixes[i].text)) {
			q->exponent += suffixes[i].exponent;
			q->shift = suffixes[i].shift;
			return true;
		}
	}
	if (*text != 'e' && *text != 'E')
		return false;
	int64_t exponent = 0;
	const char *number = text + 1 + (text[1] == '+' && text[2] != '-');
	if (text_to_int(number, &exponent) < 0 || exponent > INT32_MAX || exponent < INT32_MIN)
		return false;
	q->exponent += exponent;
	return true;
}

static bool read_quantity(const char *text, struct quantity *q)
{
	q->negative = *text == '-';
	text += *text == '-' || *text == '+';
	size_t len = strspn(text, DIGITS);
	buf_add(&q->digits, text, len);
	text += len;
	if (*text == '.') {
		len = strspn(++text, DIGITS);
		buf_add(&q->digits, text, len);
		q->exponent -= (int64_t)len;
		text += len;
	}
	return q->digits.len && read_suffix(text, q);
}

/* Long multiplication by 2^shift, in place. Returns what stands before the first digit. */
static uint64_t apply_shift(struct quantity *q)
{
	uint64_t carry = 0;
	for (size_t i = q->digits.len; i--;) {
		carry += (uint64_t)(q->digits.data[i] - '0') << q->shift;
		q->digits.data[i] = DIGITS[carry % 10];
		carry /= 10;
	}
	return carry;
}

static int64_t times_ten_plus(int64_t value, int digit)
{
	return value > (INT64_MAX - digit) / 10 ? INT64_MAX : value * 10 + digit;
}

static int64_t magnitude(struct quantity *q)
{
	unsigned long long carry = apply_shift(q);
	auto_free char *digits = xasprintf("%llu%s", carry, buf_str(&q->digits));
	int64_t len = (int64_t)strlen(digits), whole_len = len + q->exponent, value = 0, at = 0;
	for (; at < whole_len && at < len; at++)
		value = times_ten_plus(value, digits[at] - '0');
	bool has_fraction = digits[at + (int64_t)strspn(digits + at, "0")];
	for (; at < whole_len && value && value < INT64_MAX; at++)
		value = times_ten_plus(value, 0);
	return value + (has_fraction && value < INT64_MAX);
}

static int parse_scaled(const char *text, int exponent, int64_t *out, struct err *e)
{
	struct quantity q = { .exponent = exponent };
	bool valid = text && read_quantity(text, &q);
	if (valid)
		*out = q.negative ? -magnitude(&q) : magnitude(&q);
	buf_free(&q.digits);
	return valid ? 0
		     : err_msg(e, -EINVAL, "\"%.64s\" is not a quantity such as 250m, 1.5 or 64Mi",
			       text ? text : "");
}

int quantity_parse(const char *text, int64_t *units, struct err *e)
{
	return parse_scaled(text, 0, units, e);
}

int quantity_parse_milli(const char *text, int64_t *thousandths, struct err *e)
{
	return parse_scaled(text, 3, thousandths, e);
}

char *quantity_format(int64_t bytes)
{
	static const char *const units[] = { "", "Ki", "Mi", "Gi", "Ti" };
	size_t i = 0;
	for (; bytes && bytes % 1024 == 0 && i + 1 < COUNT(units); i++)
		bytes /= 1024;
	return xasprintf("%lld%s", (long long)bytes, units[i]);
}
