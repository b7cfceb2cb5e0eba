/* A pod's resolv.conf. */
#include <string.h>

#include "podworker/resolver.h"
#include "tests/unit/literal.h"

#define HOST "# c\r\nsearch old\r\nnameserver 1.1.1.1 ; c\r\n\r\nsearch\thome. .\r\noptions edns0 ndots:2\r\n"
#define AS_HOST "search home\nnameserver 1.1.1.1\noptions edns0 ndots:2\n"
#define AS_CLUSTER "search n.svc.k svc.k k home\nnameserver 10.0.0.10\noptions ndots:5\n"

/* The file, then the reason of each warning. */
static char *compose(const char *spec, const char *inherited, const char *servers)
{
	auto_json json *pod = literal("{'metadata':{'namespace':'n'},'spec':{%s}}", spec);
	auto_json json *dns = literal("%s", servers);
	auto_json json *warnings = json_new_array();
	struct buf out = { 0 };
	resolver_compose(pod, &(struct resolver_node){ inherited, dns, "k", true, false }, &out, warnings);
	json_each(warnings, warning)
		buf_printf(&out, "# %s", json_str(warning, "reason"));
	return buf_take(&out);
}

TEST(policies_and_config_follow_kubelet)
{
	static const char *const cases[][2] = {
		{ "'dnsPolicy':'ClusterFirst'", AS_CLUSTER },
		{ "'dnsPolicy':'ClusterFirst','hostNetwork':true", AS_HOST },
		{ "'dnsPolicy':'ClusterFirstWithHostNet','hostNetwork':true", AS_CLUSTER },
		{ "'dnsPolicy':'Default'", AS_HOST },
		{ "'dnsPolicy':'None','dnsConfig':{'nameservers':['9.9.9.9'],'options':[{'name':'a\\nnameserver b'}]}",
		  "nameserver 9.9.9.9\noptions a\n" },
		{ "'dnsPolicy':'Default','dnsConfig':{'nameservers':['1.1.1.1','2::','3::','4::'],'searches':['home','x'],"
		  "'options':[{'name':'ndots','value':'1'}]}",
		  "search home x\nnameserver 1.1.1.1\nnameserver 2::\nnameserver 3::\noptions edns0 ndots:1\n"
		  "# DNSConfigForming" },
		{ "'dnsPolicy':'None','dnsConfig':{'nameservers':['a\\nsearch b'],'searches':['.']}",
		  "search .\n" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_free char *text = compose(cases[i][0], HOST, "['10.0.0.10']");
		assert_string_equal(text, cases[i][1]);
	}
	auto_free char *without_cluster_dns = compose("'dnsPolicy':'ClusterFirst'", HOST, "[]");
	assert_string_equal(without_cluster_dns, AS_HOST "# MissingClusterDNS");
	auto_free char *without_file = compose("'dnsPolicy':'Default'", NULL, "[]");
	assert_string_equal(without_file, "search .\nnameserver ::1\n");
}

TEST(the_search_line_is_cut_to_its_limits)
{
	static const int cases[][3] = {
		/* domains, the length of each, how many apply */
		{ 32, 2, 32 }, { 33, 2, 32 }, { 8, 253, 8 }, { 9, 253, 8 },
		{ 9, 226, 9 }, { 9, 227, 8 }, { 1, 254, 0 },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_buf struct buf file = { 0 };
		buf_puts(&file, "search");
		for (int domain = 0; domain < cases[i][0]; domain++)
			buf_printf(&file, " %0*d", cases[i][1], domain);
		auto_free char *text = compose("'dnsPolicy':'Default'", file.data, "[]");
		int kept = cases[i][2];
		auto_free char *expected = xasprintf(
			"%.*s%s%s", kept ? (int)strlen("search") + kept * (cases[i][1] + 1) : 0, file.data,
			kept ? "\n" : "", kept < cases[i][0] ? "# DNSConfigForming" : "");
		assert_string_equal(text, expected);
	}
}

TEST(what_it_writes_reads_back_the_same)
{
	static const char *const words[] = { "nameserver", "search", "options", "a",  "b.", "c:1",
					     "c:2",        ".",      "#",       "\n", "\n", "\r\n" };
	property_rounds(1000) {
		auto_buf struct buf file = { 0 };
		for (size_t count = property_below(20); count--;)
			buf_printf(&file, "%s ", property_pick(words));
		auto_free char *once = compose("'dnsPolicy':'Default'", buf_str(&file), "[]");
		auto_free char *twice = compose("'dnsPolicy':'Default'", once, "[]");
		once[strcspn(once, "#")] = '\0';
		assert_string_equal(once, twice);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(policies_and_config_follow_kubelet),
		cmocka_unit_test(the_search_line_is_cut_to_its_limits),
		cmocka_unit_test(what_it_writes_reads_back_the_same),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
