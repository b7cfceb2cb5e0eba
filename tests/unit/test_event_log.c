#include "patcher/event_log.h"

#include <regex.h>
#include <stdlib.h>
#include <string.h>

#include "tests/unit/property.h"

#define WALL_NS INT64_C(1700000000000000000)
#define LABEL "[a-z0-9]([-a-z0-9]*[a-z0-9])?"

static int add(struct event_log *log, const char *object, const char *type, int message, int64_t now_ms)
{
	auto_json json *event = json_new_object();
	json_put_str(json_put_object(event, "involvedObject"), "name", object);
	json_put_format(json_put_object(event, "involvedObject"), "resourceVersion", "%d", (int)now_ms);
	json_put_str(event, "type", type);
	json_put_format(event, "message", "%d", message);
	return event_log_add(log, event, now_ms, WALL_NS);
}

static void expire_all(struct event_log *log)
{
	size_t unsent = map_count(&log->unsent);
	event_log_expire(log, INT32_MAX);
	assert_int_equal(map_count(&log->records), unsent);
	map_clear(&log->unsent, NULL);
	assert_false(event_log_expire(log, INT32_MAX));
}

TEST(every_name_is_a_distinct_dns_subdomain)
{
	regex_t subdomain;
	assert_int_equal(regcomp(&subdomain, "^" LABEL "(\\." LABEL ")*$", REG_EXTENDED | REG_NOSUB), 0);
	property_rounds(1000) {
		struct event_log log = { 0 };
		auto_free char *object = property_text("aZ0.-:/", property_chance(50) ? 4 : 300);
		if (!*object)
			continue;
		add(&log, object, "Normal", 1, 0);
		add(&log, object, "Normal", 2, 0);
		assert_int_equal(map_count(&log.records), 2);
		const char *previous = "";
		map_each(&log.records, const struct event_record, record) {
			assert_true(strlen(record->name) <= 253);
			assert_int_equal(regexec(&subdomain, record->name, 0, NULL, 0), 0);
			assert_string_not_equal(record->name, previous);
			previous = record->name;
		}
		expire_all(&log);
	}
	regfree(&subdomain);
}

TEST(repeats_beyond_the_ration_are_counted_for_the_next_write)
{
	struct event_log log = { 0 };
	for (int i = 0; i < EVENT_BURST + 5; i++) {
		assert_int_equal(add(&log, "pod", "Normal", 0, i), i < EVENT_BURST ? 0 : -EBUSY);
		map_clear(&log.unsent, NULL);
	}
	assert_int_equal(add(&log, "pod", "Normal", 1, 100), -EBUSY);
	assert_int_equal(add(&log, "pod", "Normal", 0, EVENT_REFILL_MS), 0);
	assert_int_equal(map_count(&log.records), 1);
	auto_json json *body = event_log_body(map_first(&log.unsent), "node");
	assert_int_equal(json_int(body, "count", 0), EVENT_BURST + 6);
	assert_string_equal(json_str(body, "metadata.namespace"), "default");

	assert_int_equal(add(&log, "pod", "Normal", 2, EVENT_REFILL_MS), -EBUSY);
	assert_int_equal(add(&log, "pod", "Warning", 2, EVENT_REFILL_MS), 0);
	expire_all(&log);
}

TEST(memory_is_bounded_and_comes_back)
{
	struct event_log log = { 0 };
	for (int i = 0; i < 3 * EVENT_RECORDS_MAX; i++) {
		auto_free char *object = xasprintf("pod-%d", i);
		assert_int_equal(add(&log, object, "Normal", 0, 0), 0);
	}
	assert_int_equal(map_count(&log.records), EVENT_RECORDS_MAX);
	assert_int_equal(map_count(&log.unsent), EVENT_RECORDS_MAX);
	assert_int_equal(map_count(&log.rations), EVENT_RECORDS_MAX);
	map_clear(&log.unsent, NULL);
	assert_true(event_log_expire(&log, EVENT_KEEP_MS - 1));
	assert_false(event_log_expire(&log, EVENT_KEEP_MS));
}

TEST(a_long_message_is_cut_and_a_bad_namespace_refused)
{
	struct event_log log = { 0 };
	auto_json json *event = json_new_object();
	json_put_str(json_put_object(event, "involvedObject"), "name", "pod");
	json_put_format(event, "message", "%100000s", "");
	assert_int_equal(event_log_add(&log, event, 0, WALL_NS), 0);
	auto_json json *body = event_log_body(map_first(&log.unsent), "node");
	assert_int_equal(strlen(json_str_or(body, "message", "")), EVENT_MESSAGE_MAX);
	json_put_str(json_put_object(event, "involvedObject"), "namespace", "../secrets");
	assert_int_equal(event_log_add(&log, event, 0, WALL_NS), -EINVAL);
	expire_all(&log);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(every_name_is_a_distinct_dns_subdomain),
		cmocka_unit_test(repeats_beyond_the_ration_are_counted_for_the_next_write),
		cmocka_unit_test(memory_is_bounded_and_comes_back),
		cmocka_unit_test(a_long_message_is_cut_and_a_bad_namespace_refused),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
