/* Objects that nest deeper than we parse. */
#include <string.h>

#include "base/buf.h"
#include "kube/shallow.h"
#include "podvisor/feed.h"
#include "tests/unit/property.h"

/* Brackets and quotes in strings do not count. */
static void nest(struct buf *text, size_t levels)
{
	auto_buf struct buf closers = { 0 };
	for (size_t i = 0; i < levels; i++) {
		bool is_list = property_chance(50);
		buf_puts(text, is_list ? "[\"]\\\"[\"," : "{\"}\\\\\":");
		buf_puts(&closers, is_list ? "]" : "}");
	}
	buf_puts(text, "1");
	while (levels--)
		buf_add(text, closers.data + levels, 1);
}

static size_t depth_of(json *value)
{
	size_t depth = 0;
	for (; json_count(value); depth++)
		value = json_key(value, "}\\") ? json_key(value, "}\\") : json_item(value, 1);
	return depth;
}

TEST(what_is_too_deep_is_cut_and_the_rest_stays)
{
	property_rounds(300) {
		size_t levels[2];
		auto_buf struct buf text = { 0 };
		for (size_t i = 0; i < COUNT(levels); i++) {
			levels[i] = property_chance(70) ? SHALLOW_DEPTH - 3 + property_below(5)
							: property_below(10000);
			buf_puts(&text, i ? ",\"b\":" : "{\"a\":");
			nest(&text, levels[i]);
		}
		buf_puts(&text, ",\"last\":true}\n");
		auto_free char *copy = shallow_copy((struct span){ text.data, text.len });
		assert_int_equal(copy != NULL, levels[0] >= SHALLOW_DEPTH || levels[1] >= SHALLOW_DEPTH);
		if (!copy)
			continue;
		auto_json json *object = json_parse(copy, strlen(copy), &(struct err){ "" });
		assert_non_null(json_str(object, FEED_UNREADABLE));
		assert_true(json_flag(object, "last", false));
		for (size_t i = 0; i < COUNT(levels); i++)
			assert_int_equal(depth_of(json_key(object, i ? "b" : "a")),
					 levels[i] < SHALLOW_DEPTH ? levels[i] : SHALLOW_DEPTH - 1);
		assert_null(shallow_copy((struct span){ copy, strlen(copy) }));
		assert_null(shallow_copy((struct span){ text.data, property_below(text.len - 2) }));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(what_is_too_deep_is_cut_and_the_rest_stays) };
	return cmocka_run_group_tests(tests, NULL, NULL);
}
