/* OOM scores, the machine's huge pages, what is allocatable, and the names of cgroups. */
#include <string.h>

#include "base/text.h"
#include "kube/hugepages.h"
#include "nodeworker/facts.h"
#include "podworker/provider/oci/resources.h"
#include "proto/layout.h"
#include "proto/settings.h"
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

TEST(reservations_and_hard_thresholds_are_not_allocatable)
{
	auto_json json *capacity =
		literal("{'cpu':'2','memory':'10Mi','ephemeral-storage':'1000Ki','pods':'9'}");
	auto_json json *kube = literal("{'cpu':'100m','memory':'1Mi','ephemeral-storage':'50Ki'}");
	auto_json json *system = literal("{'cpu':'0.4','memory':'2Mi'}");
	auto_json json *thresholds = literal("{'memory.available':'3Mi','nodefs.available':'10%%'}");
	settings = (struct settings){ .kube_reserved = kube,
				      .system_reserved = system,
				      .eviction_hard = thresholds };
	auto_json json *allocatable = facts_allocatable(capacity);
	assert_json(allocatable, "{'cpu':'1500m','memory':'4096Ki','ephemeral-storage':'850Ki','pods':'9'}");

	settings.system_reserved = capacity;
	json_replace(&allocatable, facts_allocatable(capacity));
	settings = (struct settings){ 0 };
	assert_json(allocatable, "{'cpu':'0m','memory':'0Ki','ephemeral-storage':'0Ki','pods':'9'}");
}

TEST(cgroups_have_kubelets_names)
{
	static const struct {
		const char *root;
		enum cgroup_driver driver;
		enum qos qos;
		const char *path;
	} cases[] = {
		{ "/", CGROUP_FS, QOS_GUARANTEED, "/kubepods/pod1-2" },
		{ "/", CGROUP_FS, QOS_BEST_EFFORT, "/kubepods/besteffort/pod1-2" },
		{ "/a-b/c.slice", CGROUP_FS, QOS_BURSTABLE, "/a-b/c.slice/kubepods/burstable/pod1-2" },
		{ "/", CGROUP_SYSTEMD, QOS_GUARANTEED, "/kubepods.slice/kubepods-pod1_2.slice" },
		{ "/", CGROUP_SYSTEMD, QOS_BURSTABLE,
		  "/kubepods.slice/kubepods-burstable.slice/kubepods-burstable-pod1_2.slice" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		settings.cgroup_root = cases[i].root;
		auto_free char *pod = layout_pod_cgroup(cases[i].driver, cases[i].qos, "1-2");
		auto_free char *class = layout_class_cgroup(cases[i].driver, cases[i].qos);
		auto_free char *instance = layout_instance_cgroup(pod, "id");
		assert_string_equal(pod, cases[i].path);
		assert_true(text_starts(pod, class) && pod + strlen(class) == strrchr(pod, '/'));
		assert_true(text_starts(instance, pod));
		assert_string_equal(instance + strlen(pod),
				    cases[i].driver == CGROUP_FS ? "/id" : "/podvisor-id.scope");
	}
}

TEST(a_root_may_be_given_as_names_or_as_slices)
{
	static const char *const cases[][2] = {
		{ "/a", "/a.slice/a-kubepods.slice" },
		{ "/a.slice", "/a.slice/a-kubepods.slice" },
		{ "/a-b", "/a_b.slice/a_b-kubepods.slice" },
		{ "/a/b", "/a.slice/a-b.slice/a-b-kubepods.slice" },
		{ "/a.slice/a-b.slice", "/a.slice/a-b.slice/a-b-kubepods.slice" },
		{ "/a-b.slice", "/a.slice/a-b.slice/a-b-kubepods.slice" },
		{ "/a.slice/b.slice", "/a.slice/a-b.slice/a-b-kubepods.slice" },
		{ "/-.slice", "/kubepods.slice" },
	};
	for (size_t i = 0; i < COUNT(cases); i++) {
		settings.cgroup_root = cases[i][0];
		auto_free char *pods = layout_pods_cgroup(CGROUP_SYSTEMD);
		assert_string_equal(pods, cases[i][1]);
	}
}

/* systemd is told the last name only, and makes a directory for each dash in it. */
TEST(a_slice_lies_where_systemd_puts_it)
{
	static const char *const names[] = {
		"/a", "/a-b", "/a.slice", "/b.slice", "/a-b.slice", "/ab.slice"
	};
	property_rounds(500) {
		auto_buf struct buf root = { 0 }, expected = { 0 };
		for (size_t left = property_below(4); left--;)
			buf_puts(&root, property_pick(names));
		settings.cgroup_root = root.len ? root.data : "/";
		auto_free char *uid = property_text("0a-", 8);
		auto_free char *pod =
			layout_pod_cgroup(CGROUP_SYSTEMD, (enum qos)property_below(QOS_COUNT), uid);
		const char *unit = strrchr(pod, '/') + 1;
		for (const char *dash = unit; (dash = strchr(dash, '-')); dash++)
			buf_printf(&expected, "/%.*s.slice", (int)(dash - unit), unit);
		buf_printf(&expected, "/%s", unit);
		assert_string_equal(pod, expected.data);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_oom_score_follows_class_and_request),
		scratch_test(huge_pages_have_kubelets_and_the_cgroups_names),
		cmocka_unit_test(huge_pages_are_not_allocatable_as_memory),
		cmocka_unit_test(reservations_and_hard_thresholds_are_not_allocatable),
		cmocka_unit_test(cgroups_have_kubelets_names),
		cmocka_unit_test(a_root_may_be_given_as_names_or_as_slices),
		cmocka_unit_test(a_slice_lies_where_systemd_puts_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
