#include "proto/settings.h"

#include "proto/role.h"
#include "tests/unit/scratch.h"

static struct err e;

TEST(what_is_saved_is_loaded)
{
	auto_json json *ips = json_new_array();
	json_push_str(ips, "::1");
	settings = (struct settings){ .run_dir = ".", .node_ips = ips, .register_node = true, .port = 1234 };
	assert_succeeds(settings_save(&e), e);
	settings = (struct settings){ 0 };
	assert_succeeds(settings_load(".", &e), e);
	assert_true(json_object_equal(settings.node_ips, ips) && settings.register_node);
	assert_int_equal(settings.port, 1234);
	assert_string_equal(settings.run_dir, ".");
	assert_string_equal(settings.provider_id, "");
}

TEST(another_releases_settings_are_refused)
{
	scratch_write("settings.json", "{\"version\": %d}", SETTINGS_VERSION + 1);
	assert_int_equal(settings_load(".", &e), -EPROTO);
	assert_contains(e.text, "another release");
}

TEST(an_option_is_found_by_its_whole_name)
{
	char *argv[] = { "--run=0", "--run-dir=/a=b", "--empty=", "subject", NULL };
	assert_string_equal(role_option(argv, "run-dir"), "/a=b");
	assert_string_equal(role_option(argv, "empty"), "");
	assert_null(role_option(argv, "run"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(what_is_saved_is_loaded),
		scratch_test(another_releases_settings_are_refused),
		scratch_test(an_option_is_found_by_its_whole_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
