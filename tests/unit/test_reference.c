#include "nodeworker/image/reference.h"

#include <regex.h>
#include <string.h>

#include "base/buf.h"
#include "tests/unit/scratch.h"

#define HEX "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void expect(const char *text, const char *full)
{
	struct reference ref;
	struct err e;
	assert_succeeds(reference_parse(text, &ref, &e), e);
	auto_free char *got = reference_text(&ref);
	assert_string_equal(got, full);
}

static void expect_refusal(const char *text, const char *cause)
{
	struct reference ref;
	struct err e;
	assert_int_equal(reference_parse(text, &ref, &e), -EINVAL);
	assert_contains(e.text, cause);
}

TEST(short_names_are_docker_hubs)
{
	expect("nginx", "docker.io/library/nginx:latest");
	expect("team/app:v1.2_x", "docker.io/team/app:v1.2_x");
	expect("index.docker.io/nginx", "docker.io/library/nginx:latest");
	expect("foo:5000", "docker.io/library/foo:5000");
	expect("a.b", "docker.io/library/a.b:latest");
	expect("localhost", "docker.io/library/localhost:latest");
}

TEST(a_first_part_may_be_a_registry)
{
	expect("localhost/app", "localhost/app:latest");
	expect("host:5000/a/b__c--d", "host:5000/a/b__c--d:latest");
	expect("Host/app", "Host/app:latest");
	expect("[::1]:5000/app:1", "[::1]:5000/app:1");
}

TEST(a_digest_outranks_a_tag)
{
	expect("r.example/app:1@sha256:" HEX, "r.example/app@sha256:" HEX);
	expect("r.example/app@sha512:" HEX HEX, "r.example/app@sha512:" HEX HEX);
}

TEST(refusals_name_the_part)
{
	expect_refusal("", "not a repository name");
	expect_refusal("r.example/App", "must be lowercase");
	expect_refusal("r.example/a/../b", "not a repository name");
	expect_refusal("r.example:x/a", "not a host");
	expect_refusal("app:", "not a tag");
	expect_refusal("app:" HEX HEX "0", "not a tag");
	expect_refusal("app@sha256:" HEX "0", "not a sha256 or sha512 digest");
	expect_refusal("app@md5:" HEX, "not a sha256 or sha512 digest");
	expect_refusal(HEX, "an image's id");
	expect_refusal("r.example/" HEX HEX HEX HEX, "more than 255 characters");
}

#define LABEL "[a-zA-Z0-9]([a-zA-Z0-9-]*[a-zA-Z0-9])?"
#define REGISTRY "(" LABEL "(\\." LABEL ")*|\\[[a-fA-F0-9:]+])(:[0-9]+)?"
#define PART "[a-z0-9]+(([._]|__|-+)[a-z0-9]+)*"
#define AFTER_REGISTRY PART "(/" PART ")*(:[a-zA-Z0-9_][a-zA-Z0-9_.-]*)?(@sha256:" HEX ")?$"

static char *random_reference(void)
{
	static const char *const words[] = { "a",         "b7", "0", "app",  "Z", "[::1]",
					     "localhost", "",   "?", "\r\n", "%" };
	static const char *const joints[] = { "/", "/", "/", ":", ".", "_", "__", "-", "--", "", "@" };
	struct buf text = { 0 };
	for (size_t left = property_below(5) + 1; left--;) {
		buf_puts(&text, property_chance(75) ? words[property_below(4)] : property_pick(words));
		buf_puts(&text, left ? property_pick(joints) : "");
	}
	buf_puts(&text, property_chance(20) ? "@sha256:" HEX : "");
	return buf_take(&text);
}

static bool matches(const regex_t *pattern, const char *text)
{
	return regexec(pattern, text, 0, NULL, 0) == 0;
}

TEST(accepts_exactly_the_grammar_and_normalises_once)
{
	regex_t names_registry, with_registry, without;
	int flags = REG_EXTENDED | REG_NOSUB;
	assert_int_equal(regcomp(&names_registry, "^(localhost|[^/@]*[.:A-Z][^/@]*)/", flags), 0);
	assert_int_equal(regcomp(&with_registry, "^" REGISTRY "/" AFTER_REGISTRY, flags), 0);
	assert_int_equal(regcomp(&without, "^" AFTER_REGISTRY, flags), 0);
	property_rounds(5000) {
		auto_free char *text = random_reference();
		bool valid = matches(matches(&names_registry, text) ? &with_registry : &without, text);
		struct reference ref;
		struct err e;
		if ((reference_parse(text, &ref, &e) == 0) != valid)
			fail_msg("\"%s\" should be %s", text, valid ? "accepted" : "refused");
		if (!valid)
			continue;
		auto_free char *full = reference_text(&ref);
		assert_true(matches(&with_registry, full));
		expect(full, full);
	}
	regfree(&names_registry);
	regfree(&with_registry);
	regfree(&without);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(short_names_are_docker_hubs),
		cmocka_unit_test(a_first_part_may_be_a_registry),
		cmocka_unit_test(a_digest_outranks_a_tag),
		cmocka_unit_test(refusals_name_the_part),
		cmocka_unit_test(accepts_exactly_the_grammar_and_normalises_once),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
