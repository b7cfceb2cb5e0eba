/* OOM scores, and the machine's huge pages. */
#include "kube/hugepages.h"
#include "nodeworker/facts.h"
#include "podworker/provider/oci/resources.h"
#include "tests/unit/literal.h"
#include "tests/unit/scratch.h"

#define ASKS(bytes) "'resources':{'requests':{'memory':'" #bytes "'}}"
#define SIDECAR "'restartPolicy':'Always',"

TEST(the_oom_score_follows_class_and_request)
{
	static const struct {
		const char *qos, *spec, *container;
		int score;
	} cases[] = {
		{ "Guaranteed", "", "", -997 },
		{ "BestEffort", "", "", 1000 },
		{ "BestEffort", "'priorityClassName':'system-node-critical'", "", -997 },
		{ "Burstable", "", "", 999 },
		{ "Burstable", "", ASKS(100), 900 },
		{ "Burstable", "", ASKS(7Ei), 3 },
		{ "Burstable", "'containers':[{" ASKS(300) "},{" ASKS(200) "}]", SIDECAR ASKS(100), 800 },
		{ "Burstable", "'containers':[{" ASKS(50) "}]", SIDECAR ASKS(100), 900 },
		{ "Burstable", ASKS(500) ",'containers':[{" ASKS(100) "},{}]", ASKS(100), 700 },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		auto_json json *pod =
			literal("{'spec':{%s},'status':{'qosClass':'%s'}}", cases[i].spec, cases[i].qos);
		auto_json json *container = literal("{%s}", cases[i].container);
		assert_int_equal(resources_oom_score(pod, container, 1000), cases[i].score);
	}
}

TEST(huge_pages_have_kubelets_and_the_cgroups_names)
{
	scratch_write("pools/hugepages-64kB/nr_hugepages", "0\n");
	scratch_write("pools/hugepages-2048kB/nr_hugepages", "3\n");
	scratch_write("pools/hugepages-1048576kB/nr_hugepages", "8\n");
	auto_json json *pools = hugepages_pools("pools");
	assert_json(json_find(pools, "size", "64KB"),
		    "{'resource':'hugepages-64Ki','size':'64KB','bytes':0}");
	assert_json(json_find(pools, "size", "2MB"),
		    "{'resource':'hugepages-2Mi','size':'2MB','bytes':6291456}");
	assert_json(json_find(pools, "size", "1GB"),
		    "{'resource':'hugepages-1Gi','size':'1GB','bytes':8589934592}");
}

TEST(huge_pages_are_not_allocatable_as_memory)
{
	auto_json json *capacity = literal("{'memory':'10000Ki','hugepages-2Mi':'4096Ki'}");
	auto_json json *allocatable = facts_allocatable(capacity);
	assert_json(allocatable, "{'memory':'5904Ki','hugepages-2Mi':'4096Ki'}");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_oom_score_follows_class_and_request),
		scratch_test(huge_pages_have_kubelets_and_the_cgroups_names),
		cmocka_unit_test(huge_pages_are_not_allocatable_as_memory),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
