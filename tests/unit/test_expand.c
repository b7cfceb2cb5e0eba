/* $(VAR) references, and the values that follow from a pod's spec. */
#include <string.h>

#include "kube/amounts.h"
#include "podworker/downward.h"
#include "podworker/expand.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

TEST(references_follow_kubernetes)
{
	static const char *const cases[][2] = {
		{ "$(A)-$(A)", "1-1" },       { "$(B)", "$(A)" },       { "$(NONE)", "$(NONE)" },
		{ "$$(A)", "$(A)" },          { "$$$(A)", "$1" },       { "$(A", "$(A" },
		{ "$A ${A} $", "$A ${A} $" }, { "$($(A))", "$($(A))" }, { "$(E)x$()", "x$()" },
		{ ")$(A $$", ")$(A $" },
	};
	auto_json json *variables = literal("{'A':'1','B':'$(A)','E':''}");
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_buf struct buf out = { 0 };
		assert_int_equal(expand(cases[i][0], variables, &out), 0);
		assert_string_equal(buf_str(&out), cases[i][1]);
	}
}

TEST(doubling_every_dollar_protects_any_text)
{
	auto_json json *variables = literal("{'A':'1','':'2'}");
	property_rounds(2000) {
		auto_free char *text = property_text("$$()A ", 12);
		auto_buf struct buf escaped = { 0 }, out = { 0 }, unprotected = { 0 };
		for (const char *at = text; *at; at++)
			buf_add(&escaped, *at == '$' ? "$$" : at, *at == '$' ? 2 : 1);
		expand(buf_str(&escaped), variables, &out);
		assert_string_equal(buf_str(&out), text);
		expand(text, variables, &unprotected);
		assert_true(unprotected.len <= strlen(text));
	}
}

TEST(a_strict_expansion_names_what_is_unknown_or_empty)
{
	auto_json json *variables = literal("{'A':'1','E':''}");
	auto_buf struct buf out = { 0 };
	struct err e;
	assert_succeeds(expand_all("$(A)/$$(B)", variables, &out, &e), e);
	assert_string_equal(buf_str(&out), "1/$(B)");
	assert_int_equal(expand_all("$(A)/$(B)/$(E)", variables, &out, &e), -ENOENT);
	assert_string_equal(e.text, "missing value for B, E");
}

TEST(growth_is_capped)
{
	auto_json json *variables = literal("{'A':'%0*d'}", EXPAND_MAX / 2 + 1, 0);
	auto_buf struct buf out = { 0 };
	assert_int_equal(expand("$(A)$(A)$(A)$(A)$(A)", variables, &out), -E2BIG);
	assert_int_equal(out.len, EXPAND_MAX + 2);
}

TEST(the_downward_api_has_kubelets_forms)
{
	static const char *const cases[][2] = {
		{ "{'fieldRef':{'fieldPath':'metadata.labels'}}", "a=\"1\"\nz.io/b=\"\\x00x\\\"\\n\\x01\"" },
		{ "{'fieldRef':{'fieldPath':'metadata.labels[\\u0027a\\u0027]'}}", "1" },
		{ "{'fieldRef':{'fieldPath':'status.podIP'}}", "10.0.0.2" },
		{ "{'fieldRef':{'fieldPath':'status.podIPs'}}", "10.0.0.2,fd00::2" },
		{ "{'resourceFieldRef':{'containerName':'c','resource':'requests.cpu','divisor':'0'}}", "1" },
		{ "{'resourceFieldRef':{'containerName':'c','resource':'requests.cpu','divisor':'1m'}}",
		  "250" },
		{ "{'resourceFieldRef':{'containerName':'c','resource':'requests.memory'}}", "0" },
		{ "{'resourceFieldRef':{'containerName':'c','resource':'limits.memory','divisor':'1Mi'}}",
		  "2048" },
		{ "{'resourceFieldRef':{'containerName':'c','resource':'limits.cpu'}}", "3" },
		{ "{'resourceFieldRef':{'containerName':'c','resource':'limits.hugepages-2Mi'}}", "0" },
	};
	auto_json json *pod = literal(
		"{'metadata':{'labels':{'z.io/b':'\\u0000x\\'\\n\\u0001','a':'1'}},'ips':['10.0.0.2','fd00::2'],"
		"'node':{'memory':'2Gi','cpu':'8','hugepages-2Mi':'2Mi'},'spec':{'resources':{'limits':{'cpu':'2.5'}},"
		"'containers':[{'name':'c','resources':{'requests':{'cpu':'250m'}}}]}}");
	struct downward facts = { pod, json_key(pod, "ips"), NULL, json_key(pod, "node") };
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *source = literal("%s", cases[i][0]);
		auto_buf struct buf out = { 0 };
		struct err e;
		assert_succeeds(downward_value(&facts, NULL, source, &out, &e), e);
		assert_string_equal(buf_str(&out), cases[i][1]);
	}
}

TEST(a_pod_needs_the_most_that_its_containers_need_at_once)
{
	auto_json json *pod = literal(
		"{'spec':{'overhead':{'cpu':'1m'},'initContainers':["
		"{'restartPolicy':'Always','resources':{'requests':{'cpu':'10m'},'limits':{'memory':'10'}}},"
		"{'resources':{'requests':{'cpu':'20m'},'limits':{'memory':'200','cpu':'1'}}}],'containers':["
		"{'resources':{'requests':{'cpu':'100m'},'limits':{'memory':'30','cpu':'1'}}}]}}");
	assert_int_equal(amounts_request(pod, "cpu"), 111);
	assert_int_equal(amounts_limit(pod, "memory"), 210);
	assert_int_equal(amounts_limit(pod, "cpu"), 0);

	json_put(json_key(pod, "spec"), "resources",
		 literal("{'requests':{'memory':'7'},'limits':{'cpu':'2'}}"));
	auto_json json *requests = amounts_requests(pod);
	assert_json(requests, "{'cpu':111,'memory':7}");
	assert_int_equal(amounts_limit(pod, "cpu"), 2001);
	assert_int_equal(amounts_limit(pod, "memory"), 210);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(references_follow_kubernetes),
		cmocka_unit_test(doubling_every_dollar_protects_any_text),
		cmocka_unit_test(a_strict_expansion_names_what_is_unknown_or_empty),
		cmocka_unit_test(growth_is_capped),
		cmocka_unit_test(a_pod_needs_the_most_that_its_containers_need_at_once),
		cmocka_unit_test(the_downward_api_has_kubelets_forms),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
