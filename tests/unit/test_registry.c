/* Where requests would go. None is sent. */
#include "nodeworker/puller/registry.h"

#include <stdlib.h>

#include "nodeworker/puller/proxy.h"
#include "proto/settings.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

TEST(only_loopback_and_listed_registries_may_be_plain)
{
	static const struct {
		const char *image, *mirror, *base, *fallback;
	} cases[] = {
		{ "busybox", NULL, "https://registry-1.docker.io/v2", "" },
		{ "r.test/a", NULL, "https://r.test/v2", "" },
		{ "localhost.test/a", NULL, "https://localhost.test/v2", "" },
		{ "R.test:5000/a", NULL, "https://R.test:5000/v2", "http://R.test:5000/v2" },
		{ "[::1]:5000/a", NULL, "http://[::1]:5000/v2", "https://[::1]:5000/v2" },
		{ "busybox", "https://r.test:5000", "https://r.test:5000/v2", "" },
		{ "busybox", "http://m.test/cache/v2", "http://m.test/cache/v2", "" },
	};
	settings_adopt(literal("{'insecure_registries':['r.test:5000']}"));
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct reference ref;
		struct registry registry;
		struct err e;
		assert_succeeds(reference_parse(cases[i].image, &ref, &e), e);
		assert_succeeds(registry_open(&registry, &ref, cases[i].mirror, NULL, 0, &e), e);
		assert_string_equal(registry.base, cases[i].base);
		assert_string_equal(registry.fallback ? registry.fallback : "", cases[i].fallback);
		registry_close(&registry);
	}
}

TEST(the_proxy_goes_by_scheme_and_upper_case_wins)
{
	setenv("HTTPS_PROXY", "", 1);
	setenv("https_proxy", "secure", 1);
	setenv("HTTP_PROXY", "plain", 1);
	setenv("http_proxy", "loses", 1);
	assert_string_equal(proxy_for("https://r.test/v2"), "secure");
	assert_string_equal(proxy_for("http://r.test/v2"), "plain");
	assert_string_equal(proxy_for("http://127.1.2.3/v2"), "");
}

TEST(exceptions_are_read_as_go_reads_them)
{
	static const char *const cases[][2] = {
		{ " a.test, *.b.test,,10.0.0.0/8 ", "a.test,.b.test,10.0.0.0/8" },
		{ "a.test:443,b.test:5000,:443", "a.test" },
		{ "[fd00::1]:443,[fd00::2]:80,[fd00::3],fd00::4", "fd00::1,fd00::3,fd00::4" },
		{ "a.test,*", "*" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		setenv("NO_PROXY", cases[i][0], 1);
		auto_free char *exceptions = proxy_exceptions("https://r.test/v2");
		assert_string_equal(exceptions, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_loopback_and_listed_registries_may_be_plain),
		cmocka_unit_test(the_proxy_goes_by_scheme_and_upper_case_wins),
		cmocka_unit_test(exceptions_are_read_as_go_reads_them),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
