#include "nodeworker/puller/challenge.h"

#include <string.h>

#include "base/text.h"
#include "tests/unit/property.h"

#define AWKWARD "ab/:, =\"\\\t"

static void expect(const char *header, const char *realm, const char *service)
{
	auto_challenge struct challenge got = { 0 };
	if (!challenge_find(header, "Bearer", &got) || !text_equal(got.realm, realm) ||
	    !text_equal(got.service, service))
		fail_msg("misread: %s", header);
}

TEST(reads_what_registries_send)
{
	expect("Bearer realm=\"https://auth.example/token\",service=\"r.example\",scope=\"repository:a:pull,push\"",
	       "https://auth.example/token", "r.example");
	expect("bearer  REALM = https://auth.example/t , error=invalid_token", "https://auth.example/t",
	       NULL);
	expect("Negotiate YII=, Basic realm=\"b\", Bearer service=\"s\", Digest realm=\"d\"", NULL, "s");
	expect("Bearer service=s, realm=\"never closed\\", NULL, "s");
}

TEST(a_scheme_is_not_found_inside_another_challenge)
{
	struct challenge got = { 0 };
	assert_false(challenge_find("Basic realm=\"x, Bearer realm=y\"", "Bearer", &got));
	assert_false(challenge_find("Bearers realm=x, bearer=y", "Bearer", &got));
	assert_false(challenge_find("", "Bearer", &got));
}

static void add_parameter(struct buf *header, const char *name, const char *value)
{
	static const char *const blanks[] = { "", "", " ", "\t " };
	buf_printf(header, " %s%s=", name, property_pick(blanks));
	buf_printf(header, "%s\"", property_pick(blanks));
	for (; *value; value++)
		buf_printf(header, "%s%c", strchr("\"\\", *value) || property_chance(5) ? "\\" : "", *value);
	buf_printf(header, "\"%s,", property_pick(blanks));
}

static void maybe_add_other(struct buf *header, const char *scheme, const char *name)
{
	if (property_chance(50))
		return;
	auto_free char *value = property_text(AWKWARD, 12);
	buf_puts(header, scheme);
	add_parameter(header, name, value);
}

TEST(any_value_survives_quoting_among_other_challenges)
{
	property_rounds(2000) {
		auto_free char *realm = property_text(AWKWARD, 12);
		auto_free char *service = property_text(AWKWARD, 12);
		auto_buf struct buf header = { 0 };
		maybe_add_other(&header, "Basic", "realm");
		buf_puts(&header, "Bearer");
		add_parameter(&header, "service", service);
		maybe_add_other(&header, "", "scope");
		add_parameter(&header, "realm", realm);
		maybe_add_other(&header, "Digest", "realm");
		expect(header.data, realm, service);
	}
}

TEST(a_header_cut_anywhere_gives_the_whole_realm_or_none)
{
	property_rounds(2000) {
		auto_free char *realm = property_text(AWKWARD, 12);
		auto_buf struct buf header = { 0 };
		buf_puts(&header, "Bearer");
		add_parameter(&header, "realm", realm);
		auto_free char *cut = xstrndup(header.data, property_below(header.len + 1));
		auto_challenge struct challenge got = { 0 };
		if (challenge_find(cut, "Bearer", &got) && got.realm && strchr(cut, '"'))
			assert_string_equal(got.realm, realm);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reads_what_registries_send),
		cmocka_unit_test(a_scheme_is_not_found_inside_another_challenge),
		cmocka_unit_test(any_value_survives_quoting_among_other_challenges),
		cmocka_unit_test(a_header_cut_anywhere_gives_the_whole_realm_or_none),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
