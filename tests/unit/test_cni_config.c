/* Choosing the pod network. */
#include <sys/stat.h>

#include "kube/cni_config.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

TEST(the_first_usable_file_is_taken_and_else_the_first_fault_named)
{
	auto_json json *list = NULL;
	struct err e;
	scratch_write("bin/ptp", "#!/bin/sh\n");
	assert_int_equal(chmod("bin/ptp", 0755), 0);
	assert_true(cni_config_load("net", "bin", &list, &e) < 0);
	assert_string_equal(e.text, "no CNI configuration in net");

	scratch_write("net/10.conflist", "{\"name\":\"a\",\"plugins\":[{\"type\":\"absent\"}]}");
	scratch_write("net/20.conf", "{\"name\":\"b\",\"type\":\"../bin/ptp\"}");
	scratch_write("net/25.conf", "{\"name\":");
	scratch_write("net/27.conf.bak", "{\"name\":\"c\",\"type\":\"ptp\"}");
	assert_true(cni_config_load("net", "bin", &list, &e) < 0);
	assert_string_equal(e.text, "net/10.conflist: plugin \"absent\" is not in bin");

	scratch_write("net/30.conf",
		      "\xef\xbb\xbf{\"name\":\"d\",\r\n\"cniVersion\":\"1.0.0\",\"type\":\"ptp\"}\r\n\r\n");
	scratch_write("net/40.conf", "{\"name\":\"e\",\"type\":\"ptp\"}");
	assert_succeeds(cni_config_load("net", "none:bin", &list, &e), e);
	assert_json(
		list,
		"{'name':'d','cniVersion':'1.0.0','plugins':[{'name':'d','cniVersion':'1.0.0','type':'ptp'}]}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(the_first_usable_file_is_taken_and_else_the_first_fault_named),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
