/* The shared table against a model, with its process killed at any time, and its file cut short. */
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "proto/reads.h"
#include "supervisor/store/table.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define PATH "controller/shared.jsonl"

static const char *const keys[] = { "a", "b", "c/d", "\"quoted\"" };
static const char *const objects[] = { "one", "two" };

static bool is_alive(const void *arg, const char *uid)
{
	(void)arg;
	return !text_equal(uid, "gone");
}

static struct table table = { .path = PATH, .is_alive = is_alive };

static void reload(void)
{
	struct err e;
	table_clear(&table);
	assert_succeeds(table_load(&table, &e), e);
}

static void start_empty(void)
{
	unlink(PATH);
	reload();
}

static off_t file_size(void)
{
	struct stat st;
	return stat(PATH, &st) == 0 ? st.st_size : 0;
}

/* Takes the value over. */
static int swap(const char *uid, const char *key, const char *name, int64_t version, json *value)
{
	struct err e;
	auto_json json *body = literal("{'name': '%s', 'version': %lld}", name, (long long)version);
	json_put(body, "value", value);
	return table_swap(&table, uid, key, body, &e);
}

static int64_t version_of(const char *key)
{
	return table_get(&table, key) ? table_get(&table, key)->version : 0;
}

static json *text_of_size(size_t size)
{
	auto_free char *text = xasprintf("%*s", (int)size - 2, "");
	return json_new_str(text);
}

struct model {
	int64_t versions[COUNT(keys)], values[COUNT(keys)], last_version;
	char receipts[COUNT(objects)][COUNT(keys)][16];
};

static void assert_as(const struct model *m)
{
	for (size_t k = 0; k < COUNT(keys); k++) {
		assert_int_equal(version_of(keys[k]), m->versions[k]);
		if (m->versions[k])
			assert_int_equal(strtoll(table_get(&table, keys[k])->value, NULL, 10), m->values[k]);
		for (size_t o = 0; o < COUNT(objects); o++) {
			const char *receipt = table_receipt(&table, objects[o], keys[k]);
			assert_string_equal(receipt ? receipt : "", m->receipts[o][k]);
		}
	}
}

static void change_at_random(struct model *m, int number)
{
	size_t k = property_below(COUNT(keys)), o = property_below(COUNT(objects));
	auto_free char *name = xasprintf("change-%d", number);
	int64_t version = property_chance(70) ? m->versions[k] : property_range(0, m->last_version);
	json *value = property_chance(20) ? NULL : json_object_new_int64(number);
	bool is_set = value;
	if (version != m->versions[k]) {
		assert_int_equal(swap(objects[o], keys[k], name, version, value), -EAGAIN);
		return;
	}
	assert_int_equal(swap(objects[o], keys[k], name, version, value), 0);
	m->last_version++;
	m->versions[k] = is_set ? m->last_version : 0;
	m->values[k] = number;
	memcpy(m->receipts[o][k], name, strlen(name) + 1);
	if (property_chance(30))
		assert_int_equal(swap(objects[o], keys[k], name, version, literal("-1")), 0);
}

TEST(a_change_is_made_once_and_whole_or_not_at_all)
{
	property_rounds(12) {
		struct model m = { 0 };
		start_empty();
		for (int number = 1; number <= 25; number++) {
			struct model before = m;
			off_t size = table.may_append ? file_size() : 0;
			change_at_random(&m, number);
			if (size && file_size() > size && property_chance(25)) {
				assert_int_equal(truncate(PATH, property_range(size, file_size() - 1)), 0);
				m = before;
				reload();
			} else if (property_chance(25)) {
				reload();
			}
			assert_as(&m);
		}
	}
	table_clear(&table);
}

TEST(the_file_stays_small_and_forgets_objects_that_are_gone)
{
	start_empty();
	assert_int_equal(swap("gone", "early", "first", 0, literal("1")), 0);
	for (int number = 0; number < 40; number++) {
		auto_free char *name = xasprintf("change-%d", number);
		assert_int_equal(swap("one", "big", name, version_of("big"), text_of_size(20000)), 0);
		assert_in_range(file_size(), 1, 130000);
	}
	reload();
	assert_int_equal(version_of("big"), 41);
	assert_string_equal(table_get(&table, "early")->value, "1");
	assert_null(table_receipt(&table, "gone", "early"));
	table_clear(&table);
}

TEST(what_is_beyond_a_limit_is_refused_and_removal_makes_room)
{
	start_empty();
	auto_free char *long_key = xasprintf("%0*d", SHARED_KEY_MAX + 1, 0);
	assert_int_equal(swap("one", long_key, "a", 0, literal("1")), -EINVAL);
	assert_int_equal(swap("one", "two words", "a", 0, literal("1")), -EINVAL);
	assert_int_equal(swap("one", "key", "a", 0, text_of_size(SHARED_VALUE_MAX + 1)), -E2BIG);
	for (int number = 0; number < SHARED_BYTES_MAX / SHARED_VALUE_MAX; number++) {
		auto_free char *key = xasprintf("%02d", number);
		assert_int_equal(swap("one", key, "a", 0, text_of_size(SHARED_VALUE_MAX - 2)), 0);
	}
	assert_int_equal(swap("one", "key", "a", 0, literal("1")), -ENOSPC);
	assert_int_equal(swap("one", "00", "b", version_of("00"), NULL), 0);
	assert_int_equal(swap("one", "key", "a", 0, literal("1")), 0);

	auto_buf struct buf full = { 0 };
	for (int number = 1; number <= SHARED_KEYS_MAX; number++)
		buf_printf(&full, "{\"key\":\"%d\",\"serial\":%d,\"value\":0}\n", number, number);
	scratch_write(PATH, "{\"version\":1,\"serial\":0}\n%s", full.data);
	reload();
	assert_int_equal(swap("one", "key", "a", 0, literal("1")), -ENOSPC);
	assert_int_equal(swap("one", "7", "a", 7, literal("1")), 0);
	table_clear(&table);
}

TEST(a_file_that_is_damaged_or_of_a_later_release_is_not_taken_for_empty)
{
	static const char *const cases[][2] = {
		{ "{\"version\":2}\n", "a later release" },
		{ "", "line 1 is damaged" },
		{ "{\"version\":1}\nrubbish\n{\"key\":\"a\",\"serial\":1}\n", "line 2 is damaged" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct err e;
		scratch_write(PATH, "%s", cases[i][0]);
		assert_true(table_load(&table, &e) < 0);
		assert_contains(e.text, cases[i][1]);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(a_change_is_made_once_and_whole_or_not_at_all),
		scratch_test(the_file_stays_small_and_forgets_objects_that_are_gone),
		scratch_test(what_is_beyond_a_limit_is_refused_and_removal_makes_room),
		scratch_test(a_file_that_is_damaged_or_of_a_later_release_is_not_taken_for_empty),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
