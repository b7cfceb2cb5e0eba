#include "tests/unit/property.h"

#include "base/text.h"
#include "https/url.h"

static struct err e;

TEST(what_is_escaped_comes_back_whole)
{
	property_rounds(1000) {
		auto_json json *words = json_new_array();
		auto_buf struct buf path = { 0 };
		auto_buf struct buf query = { 0 };
		for (int64_t left = property_range(1, 4); left; left--) {
			auto_free char *tail = property_text("ab/.&=+% ?#\n;", 6);
			auto_free char *word = xasprintf("%s\u00e9", tail);
			json_push_str(words, word);
			buf_puts(&path, "/");
			text_url_escape(&path, word);
			text_url_parameter(&query, "a.b", word);
		}
		auto_json json *segments = json_new_array();
		auto_json json *parameters = json_new_object();
		assert_int_equal(url_split_path(path.data, segments, &e), 0);
		assert_int_equal(url_split_query(query.data + 1, parameters, &e), 0);
		assert_string_equal(json_text(segments), json_text(words));
		assert_int_equal(json_count(parameters), 1);
		assert_string_equal(json_text(json_key(parameters, "a.b")), json_text(words));
	}
}

TEST(a_plus_is_a_space_only_in_the_query)
{
	auto_json json *segments = json_new_array();
	auto_json json *parameters = json_new_object();
	assert_int_equal(url_split_path("/a+b//c/", segments, &e), 0);
	assert_int_equal(url_split_query("c=a+b&&c=&c&d==", parameters, &e), 0);
	assert_string_equal(json_text(segments), "[\"a+b\",\"\",\"c\"]");
	assert_string_equal(json_text(parameters), "{\"c\":[\"a b\",\"\",\"\"],\"d\":[\"=\"]}");
}

TEST(what_is_no_text_is_refused)
{
	const char *const cases[] = { "/a%00b", "/%ff", "/%c3" };
	auto_json json *segments = json_new_array();
	auto_json json *parameters = json_new_object();
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_int_equal(url_split_path(cases[i], segments, &e), -EINVAL);
		assert_int_equal(url_split_query(cases[i], parameters, &e), -EINVAL);
	}
	assert_int_equal(url_split_path(NULL, segments, &e), -EINVAL);
	assert_int_equal(url_split_path("*", segments, &e), -EINVAL);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(what_is_escaped_comes_back_whole),
		cmocka_unit_test(a_plus_is_a_space_only_in_the_query),
		cmocka_unit_test(what_is_no_text_is_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
