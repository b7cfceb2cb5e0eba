#include "kube/selector.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

static char *canonical(const char *text)
{
	struct err e;
	char *out = NULL;
	assert_succeeds(selector_normalize(text, &out, &e), e);
	return out;
}

static bool matches(const char *text, json *labels)
{
	struct err e;
	struct selector *s = NULL;
	assert_succeeds(selector_parse(text, &s, &e), e);
	auto_free char *flat = selector_labels(labels);
	bool result = selector_matches(s, flat);
	for (size_t i = 0; result && selector_needs(s, i); i++)
		assert_contains(flat, selector_needs(s, i));
	selector_free(s);
	return result;
}

TEST(has_one_spelling)
{
	static const char *const cases[][2] = {
		{ NULL, "" },
		{ " \t", "" },
		{ "b==2, a in (1)", "a=1,b=2" },
		{ "a notin(x)", "a!=x" },
		{ "a in (z , y,z),a in (y,z)", "a in(y,z)" },
		{ "a in (),b=,c notin (x,,)", "a=,b=,c notin(,x)" },
		{ "example.com/b , ! a", "!a,example.com/b" },
		{ "in in (in,notin)", "in in(in,notin)" },
		{ "n > 007,n<9", "n<9,n>7" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *text = canonical(cases[i][0]);
		assert_string_equal(text, cases[i][1]);
	}
}

TEST(says_what_is_wrong)
{
	auto_free char *huge = xasprintf("%*s", SELECTOR_TEXT_MAX + 1, "a");
	const char *const cases[][2] = {
		{ "a,", "label selector \"a,\": expected a key at the end" },
		{ "=b", "expected a key at \"=b\"" },
		{ "a b", "expected =, ==, !=, in, notin, < or > at \"b\"" },
		{ "a inn (b)", "at \"inn (b)\"" },
		{ "a in b", "expected \"(\"" },
		{ "a in (b", "expected \",\" or \")\" at the end" },
		{ "a=b c", "expected \",\" at \"c\"" },
		{ "!a=b", "expected \",\" at \"=b\"" },
		{ "a===b", "expected \",\"" },
		{ "a>b", "a whole number" },
		{ "a>-1", "a whole number" },
		{ "a<99999999999999999999", "a whole number" },
		{ "a/b/c", "not a valid key" },
		{ "a=b&c", "not a valid value" },
		{ huge, "longer than 2048 bytes" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct err e;
		struct selector *s = NULL;
		assert_int_equal(selector_parse(cases[i][0], &s, &e), -EINVAL);
		assert_null(s);
		assert_contains(e.text, cases[i][1]);
	}
}

static const char *const keys[] = { "a", "ab", "x.io/a", "in" };
static const char *const values[] = { "", "1", "12", "v" };

/* A random requirement, and whether the labels meet it. */
static char *draw(json *labels, bool *is_met)
{
	const char *key = property_pick(keys), *one = property_pick(values), *two = property_pick(values);
	const char *value = json_str(json_key(labels, key), ""), *gap = property_chance(50) ? " " : "";
	bool is_one = text_equal(value, one), is_either = is_one || text_equal(value, two);
	long number = text_consists_of(value, "0123456789") ? strtol(value, NULL, 10) : -1;
	long bound = (long)property_below(14);
	bool negated = property_chance(50);
	switch (property_below(4)) {
	case 0:
		*is_met = (value != NULL) != negated;
		return xasprintf("%s%s%s", negated ? "!" : "", gap, key);
	case 1:
		*is_met = is_one != negated;
		return xasprintf("%s%s%s%s%s", key, gap, negated ? "!=" : *gap ? "==" : "=", gap, one);
	case 2:
		*is_met = is_either != negated;
		return xasprintf("%s %s%s(%s,%s%s)", key, negated ? "notin" : "in", gap, one, gap, two);
	default:
		*is_met = number >= 0 && (negated ? number < bound : number > bound);
		return xasprintf("%s%s%s%ld", key, negated ? "<" : ">", gap, bound);
	}
}

TEST(matches_as_its_requirements_do_in_any_order)
{
	property_rounds(5000) {
		auto_json json *labels = json_new_object();
		for (size_t i = property_below(5); i; i--)
			json_put_str(labels, property_pick(keys), property_pick(values));
		bool first_is_met, second_is_met;
		auto_free char *first = draw(labels, &first_is_met), *second = draw(labels, &second_is_met);
		auto_free char *forth = xasprintf("%s,%s", first, second);
		auto_free char *back = xasprintf(" %s , %s,%s", second, first, second);
		auto_free char *text = canonical(forth), *same = canonical(back);
		assert_string_equal(text, same);
		assert_int_equal(matches(first, labels), first_is_met);
		assert_int_equal(matches(forth, labels), first_is_met && second_is_met);
		assert_int_equal(matches(text, labels), first_is_met && second_is_met);
	}
}

TEST(any_text_is_refused_or_has_a_stable_form)
{
	unsigned accepted = 0;
	property_rounds(20000) {
		auto_free char *text = property_text("aain1 ,,=!()<>/", 10), *once = NULL;
		struct err e;
		if (selector_normalize(text, &once, &e) < 0)
			continue;
		auto_free char *twice = canonical(once);
		assert_string_equal(once, twice);
		assert_true(strlen(once) <= strlen(text));
		accepted++;
	}
	assert_true(accepted > 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(has_one_spelling),
		cmocka_unit_test(says_what_is_wrong),
		cmocka_unit_test(matches_as_its_requirements_do_in_any_order),
		cmocka_unit_test(any_text_is_refused_or_has_a_stable_form),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
