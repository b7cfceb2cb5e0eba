/* Which sysctls a pod may set, and where they are. */
#include "base/text.h"
#include "podworker/sysctls.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

static int check(const char *spec, const char *name, const char *allowed, struct err *e)
{
	auto_json json *pod =
		literal("{'spec':{%s'securityContext':{'sysctls':[{'name':'%s'}]}}}", spec, name);
	auto_json json *unsafe = literal("[%s]", allowed);
	return sysctls_check(pod, unsafe, e);
}

TEST(only_listed_ones_in_the_pods_own_namespaces_pass)
{
	static const char *const cases[][4] = {
		/* spec, name, allowed, result */
		{ "", "net.ipv4.tcp_rmem", "", "fine" },
		{ "", "net/ipv4/ping_group_range", "", "fine" },
		{ "", "net/core/somaxconn", "", "forbidden sysctl: \"net.core.somaxconn\" not allowlisted" },
		{ "", "net/core/somaxconn", "'net.core.somaxconn'", "fine" },
		{ "", "net.core.somaxconn", "'net.core.so'", "not allowlisted" },
		{ "", "kernel.msgmax", "'net.*','kernel.msg*'", "fine" },
		{ "", "vm.swappiness", "'*'", "not allowlisted" },
		{ "", "net/../kernel/panic", "'net.*'", "not allowlisted" },
		{ "", "net.//.kernel.panic", "'net.*'", "not allowlisted" },
		{ "'hostNetwork':true,", "net.ipv4.tcp_rmem", "", "not allowed with host Net enabled" },
		{ "'hostNetwork':true,", "kernel.shm_rmid_forced", "", "fine" },
		{ "'hostIPC':true,", "fs.mqueue.msg_max", "'fs.mqueue.*'",
		  "not allowed with host IPC enabled" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		struct err e;
		assert_contains(check(cases[i][0], cases[i][1], cases[i][2], &e) < 0 ? e.text : "fine",
				cases[i][3]);
	}
}

TEST(both_spellings_name_one_file)
{
	auto_free char *dotted = sysctls_path("net.ipv4.conf.eth0/1.rp_filter");
	auto_free char *slashed = sysctls_path("net/ipv4/conf/eth0.1/rp_filter");
	assert_string_equal(dotted, "/proc/sys/net/ipv4/conf/eth0.1/rp_filter");
	assert_string_equal(slashed, dotted);
}

TEST(no_name_that_passes_leads_out_of_its_namespace)
{
	property_rounds(3000) {
		auto_free char *rest = property_text("../a", 8);
		auto_free char *name = xasprintf("net%s", rest);
		auto_free char *path = sysctls_path(name);
		auto_free char *real = file_absolute(NULL, path);
		struct err e;
		assert_true(check("", name, "'net.*'", &e) < 0 ||
			    (text_starts(real, "/proc/sys/net/") && text_equal(real, path)));
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_listed_ones_in_the_pods_own_namespaces_pass),
		cmocka_unit_test(both_spellings_name_one_file),
		cmocka_unit_test(no_name_that_passes_leads_out_of_its_namespace),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
