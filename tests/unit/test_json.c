#include "base/json.h"

#include <string.h>

#include "tests/unit/scratch.h"

static struct err e;

static json *parse(const char *text)
{
	return json_parse(text, strlen(text), &e);
}

TEST(exactly_one_value_parses)
{
	const char *const good[] = { "{}", " [1] \n", "12", "true", "\"a\"" };
	const char *const bad[] = { "",     " ",    "null", "{",   "{\"a\":1", "{}{}",
				    "{} x", "[1,]", "\"a",  "tru", "{a:1}" };
	for (size_t i = 0; i < COUNT(good); i++) {
		auto_json json *value = parse(good[i]);
		assert_non_null(value);
	}
	for (size_t i = 0; i < COUNT(bad); i++) {
		assert_null(parse(bad[i]));
		assert_contains(e.text, "invalid JSON at byte");
	}
	assert_null(json_parse("{}\0{}", 5, &e));
	assert_null(json_parse(NULL, 0, &e));
}

TEST(nesting_is_limited)
{
	for (size_t depth = JSON_MAX_DEPTH; depth <= JSON_MAX_DEPTH + 1; depth++) {
		auto_free char *text = xcalloc(2 * depth + 1, 1);
		memset(text, '[', depth);
		memset(text + depth, ']', depth);
		auto_json json *value = parse(text);
		assert_int_equal(value != NULL, depth == JSON_MAX_DEPTH);
	}
}

TEST(whatever_parses_can_be_copied_and_printed)
{
	const char *const pieces[] = { "{", "}",    "[",    "]",    ":", ",", "\"a\"", "\"\\u00e9\\n\"",
				       "1", "-2.5", "null", "true", " ", "\"" };
	property_rounds(20000) {
		auto_buf struct buf text = { 0 };
		for (size_t count = property_below(7); count; count--)
			buf_puts(&text, property_pick(pieces));
		auto_json json *value = json_parse(text.data, text.len, &e);
		auto_json json *copy = json_copy(value);
		auto_json json *again = value ? parse(json_text(copy)) : NULL;
		assert_true(json_object_equal(value, again));
	}
}

TEST(readers_take_a_wrong_type_for_absent)
{
	auto_json json *o = parse("{\"a\":{\"s\":\"x\",\"n\":5,\"b\":true,\"empty\":\"\"},\"k.8\":1}");
	assert_string_equal(json_str(o, "a.s"), "x");
	assert_int_equal(json_int(o, "a.n", 0), 5);
	assert_true(json_flag(o, "a.b", false) && json_str_is(o, "a.s", "x"));
	assert_non_null(json_key(o, "k.8"));
	assert_int_equal(json_count(json_at(o, "a")), 4);

	assert_null(json_str(o, "a.n"));
	assert_null(json_at(o, "a.s.deeper"));
	assert_null(json_at(NULL, "a"));
	assert_null(json_item(o, 0));
	assert_int_equal(json_int(o, "a.s", 9), 9);
	assert_string_equal(json_str_or(o, "a.empty", "else"), "else");
	assert_false(json_flag(o, "a.n", false) || json_str_is(o, "absent", NULL));
}

TEST(loops_pass_nulls_and_allow_removal)
{
	auto_json json *list = parse("[null,{\"n\":\"a\"},{\"n\":\"b\",\"x\":null,\"y\":1}]");
	json *found = json_find(list, "n", "b");
	assert_ptr_equal(found, json_item(list, 2));
	int visits = 0;
	json_each(list, item)
		visits++;
	json_each(found, item)
		visits += 100;
	json_each_key(list, entry)
		visits += 100;
	json_each_key(found, entry)
		json_object_object_del(found, entry.key);
	assert_int_equal(visits, 3);
	assert_int_equal(json_count(found), 0);
}

TEST(writers_make_valid_text)
{
	auto_json json *o = json_new_object();
	json_put_str(o, "absent", NULL);
	json_share(o, "absent", NULL);
	json_put(o, "null", NULL);
	json_put_format(json_put_object(o, "o"), "s", "%s/\xff", "a");
	json_put_int(json_put_object(o, "o"), "n", INT64_MIN);
	json_push(json_put_array(o, "l"), json_new_bytes("a\0", 2));
	assert_string_equal(json_text(o),
			    "{\"null\":null,\"o\":{\"s\":\"a/\xef\xbf\xbd\",\"n\":-9223372036854775808},"
			    "\"l\":[\"a\\u0000\"]}");
}

TEST(a_file_holds_one_object)
{
	auto_json json *saved = parse("{\"a\":[1]}");
	auto_json json *loaded = NULL;
	assert_succeeds(json_save(AT_FDCWD, "f", saved, FILE_DURABLE, &e), e);
	assert_succeeds(json_load(AT_FDCWD, "f", &loaded, &e), e);
	assert_true(json_object_equal(saved, loaded));
	const char *const bad[] = { "", "{\"a\":[", "[]" };
	for (size_t i = 0; i < COUNT(bad); i++) {
		scratch_write("state", "%s", bad[i]);
		assert_int_equal(json_load(AT_FDCWD, "state", &loaded, &e), -EINVAL);
		assert_contains(e.text, "state: ");
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(exactly_one_value_parses),
		scratch_test(nesting_is_limited),
		scratch_test(whatever_parses_can_be_copied_and_printed),
		scratch_test(readers_take_a_wrong_type_for_absent),
		scratch_test(loops_pass_nulls_and_allow_removal),
		scratch_test(writers_make_valid_text),
		scratch_test(a_file_holds_one_object),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
