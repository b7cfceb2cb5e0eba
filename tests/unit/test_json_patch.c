#include "kube/json_patch.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "tests/unit/literal.h"

static struct err e;

static const char *random_key(void)
{
	static const char *const keys[] = { "a", "b", "", "0", "-", "a/b", "~", "~1", "~0/", "\u00e9" };
	return property_pick(keys);
}

static json *random_value(int depth)
{
	static const char *const scalars[] = {
		"0", "1", "1.0", "-7", "true", "false", "\"\"", "\"a\\u0000b\""
	};
	size_t kind = property_below(depth ? 4 : 2);
	if (kind < 2) {
		const char *text = property_pick(scalars);
		return property_chance(20) ? NULL : json_parse(text, strlen(text), &e);
	}
	json *value = kind == 2 ? json_new_object() : json_new_array();
	for (size_t left = property_below(5); left; left--) {
		if (kind == 2)
			json_put(value, random_key(), random_value(depth - 1));
		else
			json_push(value, random_value(depth - 1));
	}
	return value;
}

/* A new value that has much in common with this one. */
static json *changed(json *value)
{
	bool is_object = json_object_is_type(value, json_type_object);
	if (property_chance(10))
		return random_value(2);
	if (!is_object && !json_object_is_type(value, json_type_array))
		return json_copy(value);
	json *other = is_object ? json_new_object() : json_new_array();
	if (is_object && property_chance(30))
		json_put(other, random_key(), random_value(1));
	json_each_key(value, entry)
		if (property_chance(90))
			json_put(other, entry.key, changed(entry.value));
	json_each(value, item) {
		if (property_chance(90))
			json_push(other, changed(item));
		if (property_chance(10))
			json_push(other, random_value(1));
	}
	return other;
}

static void unescape(char *token)
{
	char *to = token;
	for (; *token; token++) {
		if (*token == '~')
			assert_in_range(token[1], '0', '1');
		*to++ = *token != '~' ? *token : *++token == '0' ? '~' : '/';
	}
	*to = '\0';
}

static size_t index_of(const char *token, size_t count)
{
	assert_true(text_consists_of(token, "0123456789"));
	size_t index = strtoul(token, NULL, 10);
	assert_true(index < count);
	return index;
}

static void apply_to_array(json *array, const char *token, const char *op, json *value)
{
	size_t count = json_count(array), index = index_of(token, count + text_equal(op, "add"));
	for (size_t i = count; text_equal(op, "add") && i > index; i--)
		json_object_array_put_idx(array, i, json_object_get(json_item(array, i - 1)));
	if (text_equal(op, "remove"))
		json_object_array_del_idx(array, index, 1);
	else
		json_object_array_put_idx(array, index, json_copy(value));
}

/* As strict as the RFC. The document is holder[""]. */
static void apply(json *holder, json *operation)
{
	const char *op = json_str(operation, "op");
	json *parent = holder, *value = NULL;
	assert_int_equal(json_object_object_get_ex(operation, "value", &value), !text_equal(op, "remove"));
	auto_free char *path = xstrdup(json_str(operation, "path"));
	char *rest = path, *token = strsep(&rest, "/");
	for (; rest; token = strsep(&rest, "/"), unescape(token))
		parent = json_object_is_type(parent, json_type_array)
				 ? json_item(parent, index_of(token, json_count(parent)))
				 : json_key(parent, token);
	if (json_object_is_type(parent, json_type_array)) {
		apply_to_array(parent, token, op, value);
		return;
	}
	assert_true(json_object_is_type(parent, json_type_object));
	assert_int_equal(json_object_object_get_ex(parent, token, NULL), !text_equal(op, "add"));
	if (text_equal(op, "remove"))
		json_object_object_del(parent, token);
	else
		json_put(parent, token, json_copy(value));
}

TEST(applying_the_patch_gives_the_changed_value)
{
	property_rounds(5000) {
		auto_json json *holder = json_new_object();
		json *from = json_put(holder, "", random_value(4));
		auto_json json *to = changed(from);
		auto_json json *patch = json_patch_between(from, to);
		assert_int_equal(json_count(patch) == 0, json_object_equal(from, to));
		json_each(patch, operation)
			apply(holder, operation);
		assert_true(json_object_equal(json_key(holder, ""), to));
	}
}

TEST(only_what_changed_is_in_the_patch)
{
	auto_json json *from = literal("{'a/b':{'~':1,'same':[1]},'list':[1,2,3],'gone':null}");
	auto_json json *to = literal("{'a/b':{'~':null,'same':[1]},'list':[1,9,2,3],'new':null}");
	auto_json json *patch = json_patch_between(from, to);
	assert_json(patch, "[{'op':'replace','path':'/a~1b/~0','value':null},"
			   "{'op':'add','path':'/list/1','value':9},{'op':'remove','path':'/gone'},"
			   "{'op':'add','path':'/new','value':null}]");
}

TEST(numbers_keep_their_values)
{
	const char *text = "[9007199254740993,-9223372036854775808,0.10,1e400,100000000000000000001,"
			   "-9223372036854775809,\"\\\"100000000000000000001\",0.100000000000000000001]";
	auto_json json *parsed = json_patch_parse(text, strlen(text), &e);
	auto_json json *copy = json_copy(parsed);
	auto_json json *patch = json_patch_between(NULL, copy);
	assert_string_equal(json_text(json_key(json_item(patch, 0), "value")),
			    "[9007199254740993,-9223372036854775808,0.10,1e400,100000000000000000001e0,"
			    "-9223372036854775809e0,\"\\\"100000000000000000001\",0.100000000000000000001]");
}

TEST(other_text_parses_as_usual)
{
	property_rounds(5000) {
		auto_free char *text = property_text("[]\"\\,-1e.", 8);
		auto_json json *usual = json_parse(text, strlen(text), &e);
		auto_json json *ours = json_patch_parse(text, strlen(text), &e);
		assert_string_equal(json_text(ours), json_text(usual));
	}
}

TEST(a_long_key_is_not_repeated_for_each_change_below_it)
{
	auto_free char *key = xasprintf("%010000d", 0);
	auto_json json *from = json_new_object();
	auto_json json *to = json_new_object();
	for (int i = 0; i < 1000; i++) {
		json_push_str(json_put_array(from, key), "a");
		json_push_str(json_put_array(to, key), "b");
	}
	auto_json json *patch = json_patch_between(from, to);
	assert_true(strlen(json_text(patch)) < 2 * strlen(json_text(to)));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(applying_the_patch_gives_the_changed_value),
		cmocka_unit_test(only_what_changed_is_in_the_patch),
		cmocka_unit_test(numbers_keep_their_values),
		cmocka_unit_test(other_text_parses_as_usual),
		cmocka_unit_test(a_long_key_is_not_repeated_for_each_change_below_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
