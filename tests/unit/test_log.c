/* The log's two forms, and its levels. */
#include <limits.h>
#include <string.h>

#include "base/json.h"
#include "base/log.h"
#include "base/text.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

TEST(a_line_names_role_and_pod_if_its_level_is_wanted)
{
	log_identify("podworker", "default/web");
	log_configure(LEVEL_WARN, FORMAT_TEXT);
	scratch_capture();
	log_warn("one\ntwo");
	log_info("hidden");
	log_about("other/pod", LEVEL_ERROR, "three");
	const char *logged = scratch_captured();
	assert_contains(logged, "Z warn podworker default/web: one\\x0atwo\n");
	assert_contains(logged, "Z error podworker other/pod: three\n");
	assert_lacks(logged, "hidden");
}

TEST(any_text_makes_one_atomic_line_of_json)
{
	static const char *const pieces[] = { "a", "\"", "\\", "\n", "\x1b", "\xff", "é", "😀", "\xf0\x9f" };
	log_identify("podworker", "a\"b/c");
	log_configure(LEVEL_INFO, FORMAT_JSON);
	property_rounds(300) {
		auto_buf struct buf text = { 0 };
		auto_buf struct buf expected = { 0 };
		for (size_t n = property_below(property_chance(50) ? 20 : 4000); n--;)
			buf_puts(&text, property_pick(pieces));
		text_printable(&expected, buf_str(&text));
		scratch_capture();
		log_info("%s", buf_str(&text));
		const char *line = scratch_captured();

		struct err e;
		auto_json json *parsed = json_parse(line, strlen(line), &e);
		assert_ptr_equal(strchr(line, '\n'), line + strlen(line) - 1);
		assert_in_range(strlen(line), 1, PIPE_BUF);
		assert_true(json_str_is(parsed, "pod", "a\"b/c") && json_str_is(parsed, "level", "info"));
		assert_true(text_starts(buf_str(&expected), json_str(parsed, "msg")));
		assert_true(json_str_is(parsed, "msg", buf_str(&expected)) || strlen(line) > PIPE_BUF - 8);
		auto_buf struct buf cleaned = { 0 };
		text_utf8_clean(&cleaned, line, strlen(line));
		assert_string_equal(cleaned.data, line);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_line_names_role_and_pod_if_its_level_is_wanted),
		cmocka_unit_test(any_text_makes_one_atomic_line_of_json),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
