#include "kube/yamlfile.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "tests/unit/scratch.h"

static struct err e;

/* The one document as JSON, or the error. */
static const char *outcome_of(const char *data, size_t len)
{
	static char *outcome;
	auto_yamlfile struct yamlfile file = { 0 };
	json *root = NULL;
	int r = yamlfile_parse(&file, "f", data, len, &e);
	r = r ? r : yamlfile_document(&file, "K", &root, &e);
	str_set(&outcome, r < 0 ? e.text : json_text(root));
	return outcome;
}

static const char *outcome(const char *text)
{
	return outcome_of(text, strlen(text));
}

TEST(plain_scalars_are_typed_as_kubernetes_types_them)
{
	assert_string_equal(outcome("a: [yes, Off, n, ~, null, '1', !!str 2, !!int '3', tRue]"),
			    "{\"a\":[true,false,false,null,null,\"1\",\"2\",3,\"tRue\"]}");
	assert_string_equal(outcome("a: [010, 0o10, 0x1F, -0b11, 1_000, +5, 08, 1e3, 2.0, .5]"),
			    "{\"a\":[8,8,31,-3,1000,5,8,1000,2,0.5]}");
	assert_string_equal(
		outcome("a: [10.96.0.10, 1:30, 2025-01-02, .inf, 1e, 0x, 5m, +, 1e999]"),
		"{\"a\":[\"10.96.0.10\",\"1:30\",\"2025-01-02\",\".inf\",\"1e\",\"0x\",\"5m\",\"+\",\"1e999\"]}");
	assert_string_equal(outcome("on: 1\n2: |\n  x\n  \t# y\n"), "{\"on\":1,\"2\":\"x\\n\\t# y\\n\"}");
}

TEST(the_way_a_file_is_saved_does_not_matter)
{
	const char *const ways[] = {
		"kind: K\nl:\n- \xf0\x9f\x98\x80\n",
		"kind: K\r\nl:\r\n- \xf0\x9f\x98\x80\r\n",
		"kind: K\rl:\r- \xf0\x9f\x98\x80",
		"\xef\xbb\xbfkind: K\n\xef\xbb\xbfl: [\xf0\x9f\x98\x80]",
		"# note\n\n---\nkind:\tK  # why\n\t\n\t# more\n  \nl:\n    - \"\\U0001F600\"\t\n...\n",
		"---\n---\n# nothing\n---\nkind: K\nl: [\xf0\x9f\x98\x80]\n---\n",
		"kind: Other\n---\nkind: K\nl: [\xf0\x9f\x98\x80]\n---\n- 1\n",
		"kind: K\nl: [\xf0\x9f\x98\x80]\nkind: K\n",
		"\t{\r\n\t\"kind\":\t\"K\",\r\n\t\"l\":[\n\t\t\"\\ud83d\\ude00\"\n\t]\n}\t\n",
		"// note\n---\n# more\n{\"kind\":\"K\",\n\t// why\n\"l\":[\"\\ud83d\\ude00\"]}",
		"{\"kind\":\"K\", # comment\n \"l\":[\"\xf0\x9f\x98\x80\",],}",
	};
	for (size_t i = 0; i < COUNT(ways); i++)
		assert_string_equal(outcome(ways[i]), "{\"kind\":\"K\",\"l\":[\"\xf0\x9f\x98\x80\"]}");
}

TEST(utf16_is_read_in_either_order_with_or_without_its_mark)
{
	const uint16_t units[] = u"\ufeffa: \u00e4\u20ac\U0001f600\r\n";
	char swapped[sizeof(units)];
	swab(units, swapped, sizeof(units));
	const char *const orders[] = { (const char *)units, swapped };
	for (size_t i = 0; i < 4; i++) {
		size_t skip = i / 2 * 2, len = sizeof(units) - 2 - skip;
		assert_string_equal(outcome_of(orders[i % 2] + skip, len),
				    "{\"a\":\"\u00e4\u20ac\U0001f600\"}");
		assert_contains(outcome_of(orders[i % 2] + skip, len - 1), "ends within a character");
	}
}

TEST(anchors_and_merge_keys_are_expanded)
{
	assert_string_equal(
		outcome("a: &a {x: 1, z: 1}\nb: &b {x: 2, w: 2}\nc: {z: 3, <<: [*a, *b]}\nd: {'<<': *b}"),
		"{\"a\":{\"x\":1,\"z\":1},\"b\":{\"x\":2,\"w\":2},\"c\":{\"z\":3,\"x\":1,\"w\":2},"
		"\"d\":{\"<<\":{\"x\":2,\"w\":2}}}");
	assert_string_equal(outcome("a: &a {x: 1}\nb: {<<: *a, x: ~}"),
			    "{\"a\":{\"x\":1},\"b\":{\"x\":null}}");
}

TEST(values_know_their_lines_and_aliases_are_copies)
{
	const char text[] = "# c\r\na: &a\r\n  b:\r\n  - 1\r\n\r\n  - 2\r\nc: *a\r\n";
	auto_yamlfile struct yamlfile file = { 0 };
	assert_succeeds(yamlfile_parse(&file, "/etc/x/f", text, strlen(text), &e), e);
	json *root = json_item(file.documents, 0);
	assert_int_equal(yamlfile_line(&file, json_at(root, "a")), 2);
	assert_int_equal(yamlfile_line(&file, json_at(root, "a.b")), 3);
	assert_int_equal(yamlfile_line(&file, json_at(root, "c")), 7);
	assert_int_equal(yamlfile_line(&file, json_item(json_at(root, "c.b"), 1)), 6);
	assert_ptr_not_equal(json_at(root, "a.b"), json_at(root, "c.b"));
	assert_int_equal(yamlfile_expect(&file, json_at(root, "a.b"), json_type_int, "b", &e), -EINVAL);
	assert_string_equal(e.text, "/etc/x/f:3: b must be a whole number, not a list");
	auto_free char *path = yamlfile_path(&file, "../y");
	assert_string_equal(path, "/etc/y");
}

TEST(a_fault_is_named_with_its_line_and_without_the_value)
{
	const char *const cases[][3] = {
		{ "# only this\n", "f:1: ", "the file is empty" },
		{ "\nhunter2\n", "f:2: ", "key: value" },
		{ "a:\n\tb: hunter2\n", "f:2: ", "indented with a tab" },
		{ "a:\n\xc2\xa0\xc2\xa0x: hunter2\n", "f:2: ", "no-break space" },
		{ "a: 1\nb:\xc2\xa0hunter2\nc: 1\n", "f:2: ", "no-break space" },
		{ "a:\xc2\xa0hunter2\nc: 1\n", "f:2: ", "line 1 holds a no-break space" },
		{ "```yaml\na: 1\n```\n", "f:1: ", "Markdown fence" },
		{ "{\n\t/* note */\n\t\"a\": 1\n}\n", "f:3: ", "line 2 has a comment" },
		{ "a: 1\nb:hunter2\n\nc: 1\n", "f:2: ", "expected ':'" },
		{ "a: 1\nb: 'hunter2\nc: 1\n", "f:4: ", "starts on line 2" },
		{ "a: 1\n# caf\xe9 \n", "f:2: ", "UTF-8" },
		{ "a: hunter2\nb: 1\na: x\n",
		  "f:3: ", "\"a\" is set twice, to different values; remove this or line 1" },
		{ "a: 1\nb: *hunter2\n", "f:2: ", "alias without an anchor" },
		{ "a: &a [*a]\n", "f:1: ", "alias without an anchor" },
		{ "a: &a 1\n---\nb: *a\n", "f:3: ", "alias without an anchor" },
		{ "a: !hunter2 x\n", "f:1: ", "tag" },
		{ "a: \"hunter2\\0\"\n", "f:1: ", "NUL" },
		{ "a: 1\n<<: hunter2\n", "f:2: ", "takes a mapping" },
		{ "a: 1\nb: {{ hunter2 }}\n", "f:2: ", "template" },
		{ "kind: K\na: 1\n---\nkind: K\n", "f:4: ", "a second K, after the one on line 1" },
		{ "a: 1\n---\nb: 1\n", "f:1: ", "none of the 2 documents" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		const char *error = outcome(cases[i][0]);
		assert_contains(error, cases[i][1]);
		assert_contains(error, cases[i][2]);
		assert_lacks(error, "hunter2");
	}
	assert_contains(outcome_of("a: 1\nb: \0", 9), "f:2: a NUL byte");
}

static const char *outcome_of_doubling(const char *first, int times)
{
	auto_buf struct buf text = { 0 };
	buf_printf(&text, "k0: &a0 %s\n", first);
	for (int i = 1; i <= times; i++)
		buf_printf(&text, "k%d: &a%d [*a%d, *a%d]\n", i, i, i - 1, i - 1);
	return outcome(text.data);
}

static char *nested(size_t depth, const char *core)
{
	char *text = xasprintf("%*s%s%*s", (int)depth, "", core, (int)depth, "");
	memset(text, '[', depth);
	memset(text + depth + strlen(core), ']', depth);
	return text;
}

TEST(size_depth_and_expansion_are_limited)
{
	auto_free char *long_word = xasprintf("x%0100000d", 0);
	assert_contains(outcome_of_doubling("x", 60), "limit of 100000 keys and values");
	assert_contains(outcome_of_doubling(long_word, 8), "limit of 4194304 bytes");

	auto_free char *deepest = nested(YAMLFILE_DEPTH_MAX - 1, "");
	auto_free char *far_too_deep = nested(100000, "");
	assert_lacks(outcome_of_doubling(deepest, 0), "limit");
	assert_contains(outcome_of_doubling(deepest, 1), "f:2: nested deeper than the limit");
	assert_contains(outcome(far_too_deep), "f:1: nested deeper than the limit");

	auto_yamlfile struct yamlfile file = { 0 };
	assert_int_equal(yamlfile_load(&file, "/dev/zero", &e), -EFBIG);
}

static json *any_string(void)
{
	const char *const pieces[] = { "a",      " ",        "\"",     "\\",     "\\ud83d",
				       "/",      "\t",       "\n",     "#",      ": ",
				       "yes",    "1",        "\u00e4", "\u00a0", "\U0001f600",
				       "\u2028", "\xc2\x85", "\x7f",   "\x01" };
	auto_buf struct buf text = { 0 };
	for (size_t count = property_below(4); count; count--)
		buf_puts(&text, property_pick(pieces));
	return json_new_str(buf_str(&text));
}

static json *any_value(int depth)
{
	size_t kind = depth == 3 ? 5 : property_below(depth ? 6 : 4);
	if (kind < 4)
		return kind == 0   ? NULL
		       : kind == 1 ? json_object_new_int64((int64_t)property_bits())
				   : any_string();
	json *value = kind == 4 ? json_new_array() : json_new_object();
	for (size_t count = property_below(4); count; count--) {
		auto_json json *key = any_string();
		if (kind == 4)
			json_push(value, any_value(depth - 1));
		else
			json_put(value, json_str(key, ""), any_value(depth - 1));
	}
	return value;
}

TEST(any_json_means_the_same_in_any_layout)
{
	const int layouts[] = { JSON_C_TO_STRING_PLAIN, JSON_C_TO_STRING_SPACED,
				JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_PRETTY_TAB };
	property_rounds(2000) {
		auto_json json *value = any_value(3);
		auto_free char *text = xstrdup(json_object_to_json_string_ext(value, property_pick(layouts)));
		assert_string_equal(outcome(text), json_text(value));
	}
}

TEST(any_text_gives_a_document_or_a_line)
{
	const char *const pieces[] = { "a: ",    "b:",  "\n",  "\n  ", "- ",   "[",     "]", "{",  "}",
				       ",",      "&x ", "*x ", "<<: ", "? ",   "---\n", "'", "\"", "|",
				       "!!int ", "1",   "~",   "\t",   "\xff", "\r",    "#", "%",  "\\" };
	property_rounds(20000) {
		auto_buf struct buf text = { 0 };
		for (size_t count = property_below(14); count; count--)
			buf_puts(&text, property_pick(pieces));
		const char *result = outcome(buf_str(&text));
		assert_true(*result == '{' || (text_starts(result, "f:") && strchr("123456789", result[2])));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(plain_scalars_are_typed_as_kubernetes_types_them),
		cmocka_unit_test(the_way_a_file_is_saved_does_not_matter),
		cmocka_unit_test(utf16_is_read_in_either_order_with_or_without_its_mark),
		cmocka_unit_test(anchors_and_merge_keys_are_expanded),
		cmocka_unit_test(values_know_their_lines_and_aliases_are_copies),
		cmocka_unit_test(a_fault_is_named_with_its_line_and_without_the_value),
		cmocka_unit_test(size_depth_and_expansion_are_limited),
		cmocka_unit_test(any_json_means_the_same_in_any_layout),
		cmocka_unit_test(any_text_gives_a_document_or_a_line),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
