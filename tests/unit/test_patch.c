/* The patch builder and the ledger, against a model of the server's strategic merge. */
#include "patcher/patch.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "patcher/ledger.h"
#include "tests/unit/property.h"

/* JSON written with single quotes. */
static json *parse(const char *quoted)
{
	auto_free char *text = xstrdup(quoted);
	for (char *at = text; (at = strchr(at, '\''));)
		*at = '"';
	struct err e;
	json *value = json_parse(text, strlen(text), &e);
	assert_non_null(value);
	return value;
}

static void merge(json *object, json *patch);

static void merge_list(json *list, json *patch, const char *key)
{
	if (json_find(patch, "$patch", "replace"))
		json_object_array_del_idx(list, 0, json_count(list));
	json_each(patch, item) {
		for (size_t i = json_count(list); text_equal(json_str(item, "$patch"), "delete") && i--;)
			if (json_str_is(json_item(list, i), key, json_str(item, key)))
				json_object_array_del_idx(list, i, 1);
		if (json_key(item, "$patch"))
			continue;
		json *old = json_find(list, key, json_str(item, key));
		merge(old ? old : json_push(list, json_new_object()), item);
	}
}

static void merge(json *object, json *patch)
{
	json_each_key(patch, entry) {
		if (!entry.value)
			json_object_object_del(object, entry.key);
		else if (text_equal(entry.key, "conditions"))
			merge_list(json_put_array(object, entry.key), entry.value, "type");
		else if (text_equal(entry.key, "podIPs"))
			merge_list(json_put_array(object, entry.key), entry.value, "ip");
		else if (json_object_is_type(entry.value, json_type_object))
			merge(json_put_object(object, entry.key), entry.value);
		else
			json_put(object, entry.key, json_copy(entry.value));
	}
}

static void maybe_put(json *object, const char *key, bool may_be_null)
{
	if (property_chance(60))
		json_put_str(object, key, property_chance(80) ? "a" : "b");
	else if (may_be_null && property_chance(30))
		json_put(object, key, NULL);
}

static void add_condition(json *status, const char *type)
{
	json *condition = json_push(json_put_array(status, "conditions"), json_new_object());
	json_put_str(condition, "type", type);
	maybe_put(condition, "status", false);
	maybe_put(condition, "reason", false);
}

static json *random_status(bool is_stated)
{
	json *status = json_new_object();
	maybe_put(status, "phase", is_stated);
	if (property_chance(40))
		maybe_put(json_put_object(status, "info"), "version", is_stated);
	if (!is_stated)
		add_condition(status, "Foreign");
	if (property_chance(50))
		add_condition(status, "Ready");
	if (property_chance(30))
		add_condition(status, "Passing");
	for (size_t left = property_below(3); left; left--)
		json_put_format(json_push(json_put_array(status, "podIPs"), json_new_object()), "ip", "%zu",
				left);
	if (property_chance(30))
		maybe_put(json_push(json_put_array(status, "containers"), json_new_object()), "state", false);
	return status;
}

static json *patched(json *held, json *stated)
{
	auto_json json *patch = patch_build("uid", stated);
	assert_string_equal(json_str(patch, "metadata.uid"), "uid");
	json *result = json_copy(held);
	merge(result, json_key(patch, "status"));
	return result;
}

static json *condition_of(json *status, const char *type)
{
	return json_find(json_key(status, "conditions"), "type", type);
}

TEST(a_status_is_held_exactly_when_its_patch_changes_nothing)
{
	property_rounds(5000) {
		auto_json json *stated = random_status(true);
		auto_json json *before = random_status(false);
		auto_json json *after = patched(before, stated);
		assert_int_equal(patch_is_held(MANNER_NODE, stated, before),
				 json_object_equal(before, after));
		assert_true(patch_is_held(MANNER_NODE, stated, after));
	}
}

TEST(a_patch_replaces_our_lists_and_reasons_and_keeps_foreign_conditions)
{
	property_rounds(2000) {
		auto_json json *stated = random_status(true);
		auto_json json *before = random_status(false);
		auto_json json *after = patched(before, stated);
		assert_true(
			json_object_equal(condition_of(before, "Foreign"), condition_of(after, "Foreign")));
		json *ips = json_key(json_key(stated, "podIPs") ? stated : before, "podIPs");
		assert_true(json_object_equal(json_key(after, "podIPs"), ips));
		json *ready = condition_of(condition_of(stated, "Ready") ? stated : before, "Ready");
		assert_true(text_equal(json_str(condition_of(after, "Ready"), "reason"),
				       json_str(ready, "reason")));
	}
}

static bool is_held(const char *stated_text, const char *held_text)
{
	auto_json json *stated = parse(stated_text);
	auto_json json *held = parse(held_text);
	return patch_is_held(MANNER_NODE, stated, held);
}

TEST(the_way_go_prints_is_no_difference)
{
	assert_true(is_held("{'l':[{'a':1,'b':'','c':[]}]}", "{'l':[{'a':1,'lastState':{},'t':null}]}"));
	assert_true(is_held("{'message':'','podIPs':[]}", "{}"));
	assert_false(is_held("{'l':[{'state':{'running':{}}}]}", "{'l':[{'state':{'waiting':{}}}]}"));
	assert_false(is_held("{'l':[{'started':false}]}", "{'l':[{}]}"));
	assert_false(is_held("{'count':0}", "{}"));
	assert_false(is_held("{'message':''}", "{'message':'old'}"));
}

static void expect_loss(enum patch_manner manner, const char *stated_text, const char *held_text,
			const char *expected)
{
	auto_json json *stated = parse(stated_text);
	auto_json json *held = parse(held_text);
	auto_free char *lost = patch_first_loss(manner, stated, held);
	assert_string_equal(lost ? lost : "", expected);
}

TEST(only_what_the_server_lacks_is_a_loss)
{
	expect_loss(MANNER_CUSTOM, "{'l':[{'a':1},{'a':1,'b':0}]}", "{'l':[{'a':1},{'a':1}]}",
		    "status.l[1].b");
	expect_loss(MANNER_CUSTOM, "{'l':[{'a':1}],'gone':null}", "{'l':[{'a':2,'default':1}]}", "");
	expect_loss(MANNER_CUSTOM, "{'conditions':[{'type':'A','x':1}]}",
		    "{'conditions':[{'type':'B'},{'type':'A','x':1}]}", "");
	expect_loss(MANNER_CUSTOM, "{'conditions':[{'type':'A'}]}", "{}", "status.conditions");
	expect_loss(MANNER_BUILT_IN, "{'n':0,'b':false,'s':'','l':[],'o':{'n':0}}", "{}", "");
	expect_loss(MANNER_BUILT_IN, "{'o':{'n':1}}", "{}", "status.o.n");
}

TEST(a_removal_takes_one_condition_and_is_held_once_that_is_gone)
{
	property_rounds(200) {
		auto_json json *stated = parse("{'conditions':[{'type':'Passing','$patch':'delete'}]}");
		auto_json json *before = random_status(false), *after = patched(before, stated);
		bool had_it = condition_of(before, "Passing");
		assert_null(condition_of(after, "Passing"));
		assert_int_equal(json_count(json_key(after, "conditions")) + had_it,
				 json_count(json_key(before, "conditions")));
		assert_int_equal(patch_is_held(MANNER_NODE, stated, before), !had_it);
		assert_true(patch_is_held(MANNER_NODE, stated, after));

		auto_json json *ours_before = patch_our_part(stated, before),
			       *ours_after = patch_our_part(stated, after);
		assert_int_equal(json_object_equal(ours_before, ours_after), !had_it);
	}
}

TEST(a_removal_is_sent_bare_and_is_no_loss)
{
	const char *removal = "{'conditions':[{'type':'Passing','$patch':'delete'}]}";
	auto_json json *stated = parse(removal), *patch = patch_build("uid", stated);
	assert_string_equal(json_text(json_key(patch, "status")), json_text(stated));
	assert_true(is_held(removal, "{}"));
	expect_loss(MANNER_BUILT_IN, removal, "{'conditions':[{'type':'Ready'}]}", "");
}

static json *held_after(json *before, json *stated)
{
	auto_json json *patch =
		patch_build_on(MANNER_CUSTOM, "uid", stated, "7", json_key(before, "conditions"));
	assert_string_equal(json_str(patch, "metadata.resourceVersion"), "7");
	json *after = json_copy(before);
	if (json_at(patch, "status.conditions")) /* a merge patch replaces every list */
		json_object_object_del(after, "conditions");
	if (json_at(patch, "status.podIPs"))
		json_object_object_del(after, "podIPs");
	merge(after, json_key(patch, "status"));
	return after;
}

TEST(a_merge_patch_keeps_foreign_conditions_and_loses_nothing)
{
	property_rounds(2000) {
		auto_json json *stated = random_status(true);
		auto_json json *before = random_status(false);
		auto_json json *after = held_after(before, stated);
		auto_free char *lost = patch_first_loss(MANNER_CUSTOM, stated, after);
		assert_true(
			json_object_equal(condition_of(before, "Foreign"), condition_of(after, "Foreign")));
		assert_true(patch_is_held(MANNER_CUSTOM, stated, after));
		assert_null(lost);
	}
}

static json *copy_at(int version, json *status)
{
	json *object = json_new_object();
	json_put_format(json_put_object(object, "metadata"), "resourceVersion", "%d", version);
	json_put(object, "status", json_copy(status));
	return object;
}

/* A server that drops one field and rewrites another. It adds the new version to `history`. */
static json *write_to(json *history, json *stated)
{
	size_t count = json_count(history);
	auto_json json *status = patched(json_key(json_item(history, count - 1), "status"), stated);
	json_object_object_del(status, "info");
	if (json_str_is(status, "phase", "b"))
		json_put_str(status, "phase", "B");
	return json_push(history, copy_at(95 + (int)count, status));
}

static void write_stated(struct ledger *l, json *history, json *stated)
{
	ledger_state(l, stated);
	json_object_put(ledger_patch(l, "uid", NULL));
	ledger_confirm(l, write_to(history, stated));
}

TEST(late_echoes_and_a_normalising_server_call_for_no_write)
{
	property_rounds(1000) {
		struct ledger l = { 0 };
		auto_json json *history = parse("[{'metadata':{'resourceVersion':'95'},'status':{}}]");
		auto_json json *foreign = parse("{'conditions':[{'type':'Foreign','status':'x'}],'other':1}");
		size_t shown = 0;
		for (int step = 0; step < 10; step++) {
			auto_json json *stated = random_status(true);
			write_stated(&l, history, stated);
			if (property_chance(30))
				write_to(history, foreign);
			shown += property_below(json_count(history) - shown);
			ledger_compare(&l, json_item(history, shown));
			assert_false(l.owed);
		}
		auto_json json *last = parse("{'phase':'b','info':{'version':'1'}}");
		auto_json json *intruder = parse("{'phase':'c'}");
		write_stated(&l, history, last);
		ledger_compare(&l, write_to(history, intruder));
		assert_true(l.owed);
		ledger_free(&l);
	}
}

TEST(no_copy_is_trusted_after_a_patch_without_an_answer)
{
	struct ledger l = { 0 };
	auto_json json *first = parse("{'phase':'a'}");
	auto_json json *second = parse("{'phase':'b'}");
	auto_json json *copy = copy_at(1, first);
	ledger_state(&l, first);
	ledger_compare(&l, copy);
	assert_false(l.owed);
	ledger_state(&l, second);
	json_object_put(ledger_patch(&l, "uid", NULL));
	ledger_state(&l, first);
	ledger_compare(&l, copy);
	assert_true(l.owed);
	ledger_free(&l);
}

TEST(a_version_that_went_back_only_delays_a_repair)
{
	struct ledger l = { 0 };
	auto_json json *history = parse("[{'status':{}}]");
	auto_json json *stated = parse("{'phase':'a'}");
	auto_json json *restored = copy_at(3, NULL);
	write_stated(&l, history, stated);
	ledger_compare(&l, restored);
	assert_true(ledger_is_ahead_of(&l, restored) && !l.owed);
	ledger_forget_version(&l);
	ledger_compare(&l, restored);
	assert_true(l.owed);
	ledger_free(&l);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_status_is_held_exactly_when_its_patch_changes_nothing),
		cmocka_unit_test(a_patch_replaces_our_lists_and_reasons_and_keeps_foreign_conditions),
		cmocka_unit_test(the_way_go_prints_is_no_difference),
		cmocka_unit_test(only_what_the_server_lacks_is_a_loss),
		cmocka_unit_test(a_removal_takes_one_condition_and_is_held_once_that_is_gone),
		cmocka_unit_test(a_removal_is_sent_bare_and_is_no_loss),
		cmocka_unit_test(a_merge_patch_keeps_foreign_conditions_and_loses_nothing),
		cmocka_unit_test(late_echoes_and_a_normalising_server_call_for_no_write),
		cmocka_unit_test(no_copy_is_trusted_after_a_patch_without_an_answer),
		cmocka_unit_test(a_version_that_went_back_only_delays_a_repair),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
