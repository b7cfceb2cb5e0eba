/* A manager's file, and how its kinds become queries. */
#include "supervisor/manager/plan.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "supervisor/manager/kinds.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define HEAD "apiVersion: podvisor/v1\nkind: Manager\nname: m\n"
#define MANAGES "manages: {apiVersion: v1, kind: Pod}"
#define ONE "controllers:\n- {name: c, program: /bin/sh, " MANAGES "}\n"
#define WITH(fields) HEAD "controllers:\n- name: c\n  program: /bin/sh\n  " fields "\n"
#define WATCHING(fields) WITH(MANAGES "\n  watches:\n  - {" fields "}")
#define FULL                                                                                                 \
	HEAD "namespace: ops\nmaxWorkers: 8\nleaderElection:\n  leaseDuration: 1m\ncontrollers:\n"           \
	     "- name: c\n  program: /bin/sh\n  manages:\n    apiVersion: a.example/v1\n    kind: A\n"        \
	     "    labelSelector: tier=web\n  owns:\n  - {apiVersion: v1, kind: Secret, namespace: x}\n"      \
	     "  config:\n    greeting: héllo\n  webhook:\n    port: 8443\n"
#define RESOURCES                                                                                            \
	"{'resources':[{'name':'as/status','kind':'A'},{'name':'as','kind':'A','namespaced':true,"           \
	"'verbs':['watch']},{'name':'bs','kind':'B','verbs':['watch']},{'name':'cs','kind':'C','verbs':[]}]}"

static struct err e;

/* NULL if it is refused. */
static json *plan_of(const char *text)
{
	json *plan = NULL;
	scratch_write("m.yaml", "%s", text);
	int r = plan_read("m.yaml", "usual", &plan, &e);
	assert_int_equal(r < 0, !plan);
	return plan;
}

static void check_refused(const char *text, const char *message)
{
	auto_json json *plan = plan_of(text);
	assert_contains(plan ? "accepted" : e.text, message);
}

TEST(defaults_are_filled_in)
{
	auto_json json *least = plan_of(HEAD "leaderElection: true\n" ONE), *full = plan_of(FULL);
	assert_json(least, "{'name':'m','namespace':'usual','election':{'namespace':'usual','name':'m',"
			   "'leaseMs':15000,'renewMs':10000,'retryMs':2000},'controllers':[{'name':'c',"
			   "'program':'/bin/sh','manages':{'apiVersion':'v1','kind':'Pod'},'owns':[],"
			   "'watches':[],'maxWorkers':32}]}");
	assert_string_equal(json_str(full, "election.namespace"), "ops");
	assert_int_equal(json_int(full, "election.leaseMs", 0), 60000);
	assert_int_equal(json_int(json_item(json_key(full, "controllers"), 0), "maxWorkers", 0), 8);
	auto_json json *alone = plan_of(HEAD "leaderElection: false\n" ONE);
	assert_true(alone && !json_key(alone, "election"));
}

TEST(an_error_names_the_line_the_key_and_the_cause)
{
	static const char *const cases[][2] = {
		{ "", "m.yaml" },
		{ "apiVersion: podvisor/v2\nkind: Manager\n", "podvisor/v1" },
		{ HEAD, "m.yaml:1: a Manager has no controllers" },
		{ HEAD "controllers: []\n", "m.yaml:4: controllers is empty" },
		{ HEAD "controllers: {}\n", "m.yaml:4: controllers" },
		{ HEAD "controllers:\n-\n", "m.yaml:4: controllers has an empty item" },
		{ HEAD "workers: 1\n" ONE, "m.yaml:4: a Manager takes apiVersion, kind, name, namespace" },
		{ HEAD "maxWorkers: 1001\n" ONE, "m.yaml:4: maxWorkers: " },
		{ HEAD "namespace: Ops\n" ONE, "m.yaml:4: namespace: \"Ops\" is not" },
		{ HEAD "namespace: \"a\\0b\"\n" ONE, "m.yaml:4: a string holds a NUL" },
		{ HEAD "leaderElection:\n" ONE, "leaderElection has no value" },
		{ HEAD "leaderElection: {leaseDuration: 15}\n" ONE, "m.yaml:4: leaseDuration: " },
		{ HEAD "leaderElection: {leaseDuration: 10500ms}\n" ONE, "must be whole seconds" },
		{ HEAD "leaderElection: {leaseDuration: 10s}\n" ONE, "must be less than leaseDuration" },
		{ HEAD "leaderElection: {retryPeriod: 9s}\n" ONE, "more than 1.2 times retryPeriod" },
		{ HEAD ONE "- {name: c, program: /bin/sh, " MANAGES "}\n",
		  ":6: a second controller is named" },
		{ HEAD "controllers:\n- {name: c, program: lost}\n", ":5: program: \"lost\" is not in PATH" },
		{ HEAD "controllers:\n- {name: ../c}\n", ":5: name: \"../c\" is not" },
		{ WITH("config: 1"), "m.yaml:5: a controller has no manages" },
		{ WITH(MANAGES "\n  webhook: {port: 0}"), "m.yaml:8: port: " },
		{ WATCHING("kind: Pod"), "m.yaml:9: an item of watches has no apiVersion" },
		{ WATCHING("apiVersion: apps, kind: X"), ":9: apiVersion: \"apps\" is neither" },
		{ WATCHING("apiVersion: v1, kind: a/b"), ":9: kind: \"a/b\" is not" },
		{ WATCHING("apiVersion: v1, kind: Pod, namespace: "), ":9: namespace has no value" },
		{ WATCHING("apiVersion: v1, kind: Pod, labelSelector: a in b"), ":9: labelSelector: " },
		{ WATCHING("apiVersion: v1, kind: Pod, fieldSelector: a"),
		  ":9: fieldSelector: \"a\" is neither" },
	};
	for (size_t i = 0; i < COUNT(cases); i++)
		check_refused(cases[i][0], cases[i][1]);
}

static void check_limit(const char *before, const char *item, int count, const char *after,
			const char *message)
{
	auto_buf struct buf text = { 0 };
	buf_puts(&text, before);
	for (int i = 0; i < count; i++)
		buf_puts(&text, item);
	buf_puts(&text, after);
	check_refused(text.data, message);
}

TEST(limits_are_named)
{
	check_limit(HEAD "controllers: [", "{},", PLAN_CONTROLLERS_MAX + 1, "]", "has more than 64 items");
	check_limit(WITH(MANAGES) "  owns: [", "{},", PLAN_KINDS_MAX + 1, "]", "owns has more than 32 items");
	check_limit(WITH(MANAGES) "  config: ", "x", PLAN_CONFIG_MAX, "", "config is larger than 64 KiB");
	check_limit(WITH("manages: {apiVersion: v1, kind: Pod,") "    fieldSelector: a=", "x",
		    KINDS_SELECTOR_MAX, "}", "fieldSelector: it is longer than 640 bytes");
}

TEST(how_a_file_was_saved_makes_no_difference)
{
	static const char *const others[] = { "", "---\n", "# ours\n\n", "kind: Namespace\n---\n" };
	auto_json json *expected = plan_of(FULL);
	auto_json json *as_json =
		plan_of("{\n\t\"apiVersion\": \"podvisor/v1\", \"kind\": \"Manager\",\n"
			"\t\"name\": \"m\", \"controllers\": [{\"name\": \"c\", \"program\": "
			"\"\\/bin\\/sh\",\n\t\"manages\": {\"apiVersion\": \"v1\", \"kind\": \"Pod\"}}]}");
	auto_json json *as_yaml = plan_of(HEAD ONE);
	assert_true(as_yaml && json_object_equal(as_json, as_yaml));
	property_rounds(100) {
		auto_buf struct buf text = { 0 };
		buf_puts(&text, property_chance(50) ? "\xef\xbb\xbf" : "");
		buf_puts(&text, property_pick(others));
		const char *end = property_chance(50) ? "\r\n" : "\n";
		for (const char *at = FULL; *at; at += strcspn(at, "\n") + 1)
			buf_printf(&text, "%.*s%s%s", (int)strcspn(at, "\n"), at,
				   property_chance(20) ? "  # why: so" : "", end);
		buf_puts(&text, property_chance(50) ? "---\nkind: Role\n" : "");
		auto_json json *plan = plan_of(text.data);
		assert_string_equal(plan ? json_text(plan) : e.text, json_text(expected));
	}
}

TEST(a_damaged_file_is_refused_by_name_or_yields_a_whole_plan)
{
	static const char *const scraps[] = { "",  "\n", ": ", "- ", "[]",  "{}", "~",
					      "0", "/",  "\"", "  ", "&a ", "*a" };
	property_rounds(1000) {
		size_t at = property_below(sizeof(FULL)), cut = property_below(12);
		auto_free char *text = xasprintf("%.*s%s%s", (int)at, FULL, property_pick(scraps),
						 at + cut < sizeof(FULL) ? &FULL[at + cut] : "");
		auto_json json *plan = plan_of(text);
		if (!plan) {
			assert_contains(e.text, "m.yaml");
			continue;
		}
		assert_true(text_is_name(json_str(plan, "name")) &&
			    json_count(json_key(plan, "controllers")));
		json_each(json_key(plan, "controllers"), c) {
			assert_true(text_is_name(json_str(c, "name")) &&
				    text_starts(json_str(c, "program"), "/"));
			assert_true(json_str(c, "manages.apiVersion") && json_str(c, "manages.kind"));
			assert_in_range(json_int(c, "maxWorkers", 0), 1, PLAN_WORKERS_MAX);
		}
	}
}

/* The Kind that these fields yield, or NULL. */
static json *resolved(const char *fields)
{
	auto_free char *text = xasprintf(WITH("manages: {apiVersion: g.example/v1, %s}"), fields);
	auto_json json *plan = plan_of(text), *resources = literal(RESOURCES);
	json *kind = NULL;
	assert_non_null(plan);
	kinds_resolve(json_key(json_item(json_key(plan, "controllers"), 0), "manages"), NULL, resources,
		      &kind, &e);
	return kind;
}

TEST(a_kind_is_looked_up_in_what_the_server_serves)
{
	auto_json json *a = resolved("kind: A, namespace: x"), *b = resolved("kind: B");
	assert_json(a, "{'apiVersion':'g.example/v1','kind':'A','plural':'as','namespaced':true,"
		       "'hasStatus':true,'query':'/apis/g.example/v1/namespaces/x/as'}");
	assert_json(b, "{'apiVersion':'g.example/v1','kind':'B','plural':'bs','namespaced':false,"
		       "'hasStatus':false,'query':'/apis/g.example/v1/bs'}");
	static const char *const cases[][2] = { { "kind: a", "did you mean A?" },
						{ "kind: B, namespace: x", "is cluster-scoped" },
						{ "kind: C", "cannot be watched" },
						{ "kind: D", "does not serve D of g.example/v1 yet" } };
	for (size_t i = 0; i < COUNT(cases); i++) {
		assert_null(resolved(cases[i][0]));
		assert_contains(e.text, cases[i][1]);
	}
}

TEST(selectors_that_mean_the_same_are_one_query)
{
	static const char *const terms[][3] = { { "a=1", "a == 1", " a=1 " },
						{ "b!=2", "b != 2", "b!=2,b!=2" } };
	auto_json json *plain = resolved("kind: A, labelSelector: 'a=1,b!=2', fieldSelector: 'a=1,b!=2'");
	assert_contains(json_str(plain, "query"), "/as?fieldSelector=a%3D1%2Cb%21%3D2&labelSelector=");
	property_rounds(50) {
		size_t first = property_below(2);
		auto_free char *fields = xasprintf("kind: A, labelSelector: '%s,%s', fieldSelector: '%s, %s'",
						   property_pick(terms[first]), property_pick(terms[!first]),
						   property_pick(terms[!first]), property_pick(terms[first]));
		auto_json json *kind = resolved(fields);
		assert_string_equal(json_str(kind, "query"), json_str(plain, "query"));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(defaults_are_filled_in),
		scratch_test(an_error_names_the_line_the_key_and_the_cause),
		scratch_test(limits_are_named),
		scratch_test(how_a_file_was_saved_makes_no_difference),
		scratch_test(a_damaged_file_is_refused_by_name_or_yields_a_whole_plan),
		scratch_test(a_kind_is_looked_up_in_what_the_server_serves),
		scratch_test(selectors_that_mean_the_same_are_one_query),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
