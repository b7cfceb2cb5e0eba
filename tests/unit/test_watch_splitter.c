#include "watcher/splitter.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "tests/unit/property.h"

typedef void feed_fn(struct splitter *s, const char *data, size_t len);

static json *random_text(void)
{
	auto_free char *text = property_text("ab\"\\{}[],: \n", 6);
	return json_new_str(text);
}

static json *random_value(int depth)
{
	static const char *const keys[] = { "items", "a", "\"", "]", "b\\" };
	if (!depth || property_chance(30))
		return property_chance(80) ? random_text() : json_object_new_int(7);
	bool is_array = property_chance(50);
	json *value = is_array ? json_new_array() : json_new_object();
	for (size_t left = property_below(4); left; left--)
		if (is_array)
			json_push(value, random_value(depth - 1));
		else
			json_put(value, property_pick(keys), random_value(depth - 1));
	return value;
}

static void note(struct buf *notes, const char *text, size_t len, bool truncated)
{
	buf_printf(notes, "%.*s%s\n", (int)len, text, truncated ? "..." : "");
}

static bool note_piece(void *arg, struct span piece, bool truncated)
{
	note(arg, piece.at, piece.len, truncated);
	return true;
}

static void note_expected(struct buf *notes, const char *text, size_t max)
{
	struct span kept = span_trim((struct span){ text, strnlen(text, max) });
	note(notes, kept.at, kept.len, strlen(text) > max);
}

/* Each chunk is a block of its own, so that ASan sees a read beyond it. */
static void feed_in_chunks(feed_fn *feed, struct splitter *s, const char *text)
{
	size_t longest = property_chance(30) ? 1 : 1 + property_below(200);
	for (size_t len; (len = strnlen(text, 1 + property_below(longest))); text += len) {
		auto_free char *chunk = memcpy(xcalloc(len, 1), text, len);
		feed(s, chunk, len);
	}
}

TEST(any_chunking_gives_the_same_lines_and_never_half_of_one)
{
	property_rounds(2000) {
		auto_buf struct buf stream = { 0 }, expected = { 0 }, got = { 0 };
		struct splitter s = { .max = 1 + property_below(120), .on_piece = note_piece, .arg = &got };
		for (size_t left = property_below(6); left; left--) {
			auto_json json *value = random_value(3);
			buf_printf(&stream, "%s\n%s", json_text(value), property_chance(20) ? "\n" : "");
			note_expected(&expected, json_text(value), s.max);
		}
		auto_json json *unfinished = random_value(3);
		buf_printf(&stream, "%.*s", (int)property_below(40), json_text(unfinished));
		feed_in_chunks(splitter_feed_lines, &s, stream.data);
		splitter_reset(&s);
		assert_string_equal(buf_str(&got), buf_str(&expected));
	}
}

static json *random_list(void)
{
	json *list = json_new_object();
	json *other = json_put_array(list, property_chance(50) ? "before" : "xitems");
	json_push(other, random_value(1));
	json *items = json_put_array(list, "items");
	for (size_t left = property_below(5); left; left--)
		json_push(items, random_value(4));
	json_push(json_put_array(json_put_object(list, "metadata"), "items"), random_text());
	json_push(json_put_array(list, "after"), random_text());
	return list;
}

TEST(any_chunking_gives_the_same_items_and_envelope)
{
	property_rounds(2000) {
		auto_buf struct buf expected = { 0 }, got = { 0 };
		struct splitter s = { .max = 160 + property_below(50), .on_piece = note_piece, .arg = &got };
		auto_json json *list = random_list();
		feed_in_chunks(splitter_feed_list, &s, json_text(list));
		json_each(json_key(list, "items"), item)
			note_expected(&expected, json_text(item), s.max);
		assert_string_equal(buf_str(&got), buf_str(&expected));
		json_put(list, "items", json_new_array());
		assert_string_equal(buf_str(&s.envelope), json_text(list));
		splitter_reset(&s);
	}
}

TEST(a_list_may_have_white_space)
{
	auto_buf struct buf got = { 0 };
	struct splitter s = { .max = 100, .on_piece = note_piece, .arg = &got };
	const char *text = " {\n \"items\" : [ {\"a\": 1} ,\n\t[ ] ] }\n";
	splitter_feed_list(&s, text, strlen(text));
	splitter_reset(&s);
	assert_string_equal(buf_str(&got), "{\"a\": 1}\n[ ]\n");
}

static bool note_and_stop(void *arg, struct span piece, bool truncated)
{
	return !note_piece(arg, piece, truncated);
}

TEST(nothing_follows_a_stop)
{
	auto_buf struct buf got = { 0 };
	struct splitter s = { .max = 100, .on_piece = note_and_stop, .arg = &got };
	splitter_feed_lines(&s, "1\n2\n", 4);
	splitter_reset(&s);
	splitter_feed_list(&s, "{\"items\":[3,4]}", 15);
	splitter_reset(&s);
	assert_string_equal(buf_str(&got), "1\n3\n");
}

TEST(spans_agree_with_a_parser)
{
	property_rounds(2000) {
		auto_json json *object = json_new_object();
		for (size_t left = property_below(4); left; left--) {
			auto_free char *key = property_text("ab", 2);
			json_put(object, key, random_value(3));
		}
		auto_free char *text = xstrdup(json_text(object));
		struct span whole = { text, strlen(text) }, cut = span_member_whole(whole, "a");
		assert_true(span_is_object(whole));
		assert_false(span_is_object((struct span){ text, property_below(whole.len) }));
		assert_int_equal(!cut.at, !json_key(object, "a"));
		if (!cut.at)
			continue;
		struct span value = span_member(whole, "a");
		auto_free char *found = xstrndup(value.at, value.len);
		assert_string_equal(found, json_text(json_key(object, "a")));
		auto_free char *rest = xasprintf("%.*s%s", (int)(cut.at - text), text, cut.at + cut.len);
		json_object_object_del(object, "a");
		assert_string_equal(rest, json_text(object));
	}
}

TEST(noise_stays_within_the_limit)
{
	property_rounds(3000) {
		auto_buf struct buf got = { 0 };
		auto_free char *noise = property_text("{}[]\",:\\a ", 80);
		auto_free char *text = xasprintf("%s%s", property_chance(70) ? "{\"items\":[" : "", noise);
		struct splitter s = { .max = 16, .on_piece = note_piece, .arg = &got };
		feed_in_chunks(splitter_feed_list, &s, text);
		assert_true(s.piece.len <= s.max && s.envelope.len <= s.max);
		splitter_reset(&s);
		struct span found = span_member_whole((struct span){ text, strlen(text) }, "items");
		assert_true(!found.at || found.at + found.len <= text + strlen(text));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_chunking_gives_the_same_lines_and_never_half_of_one),
		cmocka_unit_test(any_chunking_gives_the_same_items_and_envelope),
		cmocka_unit_test(a_list_may_have_white_space),
		cmocka_unit_test(nothing_follows_a_stop),
		cmocka_unit_test(spans_agree_with_a_parser),
		cmocka_unit_test(noise_stays_within_the_limit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
