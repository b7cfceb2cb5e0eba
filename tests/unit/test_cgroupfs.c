/* Readings of cgroups and procfs, on made-up trees. */
#include <unistd.h>

#include "base/cgroupfs.h"
#include "base/procfs.h"
#include "podvisor/clock.h"
#include "tests/unit/scratch.h"

static const struct cgroupfs v1 = { "cg", "proc", false }, v2 = { "cg", "proc", true };

#define assert_memory(fs, group, ...)                                                                        \
	({                                                                                                   \
		struct cgroupfs_memory got_ = cgroupfs_memory(fs, group), wanted_ = { __VA_ARGS__ };         \
		assert_memory_equal(&got_, &wanted_, sizeof(got_));                                          \
	})

static void write_machine(void)
{
	scratch_write("proc/meminfo", "MemTotal:  1000 kB\nMemFree:    300 kB\nInactive:   150 kB\n"
				      "Inactive(file):  100 kB\nAnonPages:  400 kB\n");
	scratch_write("proc/vmstat", "pgfault 77\npgmajfault 7\n");
	scratch_write("proc/stat", "cpu  1 2 4 1000 2000 8 16 4000 1 0\ncpu0 1 1 1 1 1 1 1 1 1 1\n");
}

TEST(v1_counts_all_below_a_group)
{
	scratch_write("cg/cpuacct/a/cpuacct.usage", "123456789012\n");
	scratch_write("cg/cpuacct/a/cgroup.procs", "10\n200\n3000\n");
	scratch_write("cg/memory/a/memory.usage_in_bytes", "9000\n");
	scratch_write("cg/memory/a/memory.limit_in_bytes", "20000\n");
	scratch_write("cg/memory/a/memory.stat",
		      "rss 1\ninactive_file 2\npgfault 3\npgmajfault 4\ntotal_rss_huge 5\ntotal_rss 4000\n"
		      "total_pgfault 50\ntotal_pgmajfault 6\ntotal_inactive_file 2500\n");
	/* A hybrid layout has this too. */
	scratch_write("cg/unified/a/cpu.stat", "usage_usec 1\n");
	assert_int_equal(cgroupfs_cpu_ns(&v1, "/a"), 123456789012);
	assert_int_equal(cgroupfs_processes(&v1, "/a"), 3);
	assert_memory(&v1, "/a", 9000, 6500, 4000, 20000, 50, 6);

	scratch_write("cg/memory/a/memory.limit_in_bytes", "9223372036854771712\n");
	scratch_write("cg/memory/a/memory.usage_in_bytes", "2000\n");
	assert_memory(&v1, "/a", 2000, 0, 4000, -1, 50, 6);
}

TEST(a_scope_has_the_limit_and_the_processes_of_the_group_that_crun_makes_in_it)
{
	scratch_write("cg/a.scope/memory.max", "30000\n");
	scratch_write("cg/a.scope/cgroup.procs", "7\n");
	assert_int_equal(cgroupfs_memory(&v2, "/a.scope").limit, 30000);
	assert_int_equal(cgroupfs_processes(&v2, "/a.scope"), 1);

	scratch_write("cg/a.scope/container/memory.max", "20000\n");
	scratch_write("cg/a.scope/container/cgroup.procs", "8\n9\n");
	assert_int_equal(cgroupfs_memory(&v2, "/a.scope").limit, 20000);
	assert_int_equal(cgroupfs_processes(&v2, "/a.scope"), 2);
}

TEST(v2_has_other_names_and_units)
{
	scratch_write("cg/a/cpu.stat", "usage_usec 1500\nuser_usec 1000\n");
	scratch_write("cg/a/cgroup.procs", "%s", "");
	assert_int_equal(cgroupfs_cpu_ns(&v2, "/a"), 1500000);
	assert_int_equal(cgroupfs_processes(&v2, "/a"), 0);
	assert_memory(&v2, "/a", -1, -1, -1, -1, -1, -1);

	scratch_write("cg/a/memory.current", "9000\n");
	scratch_write("cg/a/memory.max", "max\n");
	scratch_write("cg/a/memory.stat",
		      "anon_thp 1\nanon 4000\nfile 3000\ninactive_anon 9\ninactive_file 2500\n"
		      "pgfault 50\npgmajfault 6\n");
	assert_memory(&v2, "/a", 9000, 6500, 4000, -1, 50, 6);
	scratch_write("cg/a/memory.max", "20000\n");
	assert_memory(&v2, "/a", 9000, 6500, 4000, 20000, 50, 6);
}

TEST(a_group_that_has_gone_is_not_the_machine)
{
	write_machine();
	for (const struct cgroupfs *fs = &v1; fs; fs = fs == &v1 ? &v2 : NULL) {
		assert_int_equal(cgroupfs_cpu_ns(fs, "/gone"), -1);
		assert_int_equal(cgroupfs_processes(fs, "/gone"), -1);
		assert_memory(fs, "/gone", -1, -1, -1, -1, -1, -1);
	}
}

TEST(the_node_is_read_from_what_its_root_has)
{
	write_machine();
	for (const struct cgroupfs *fs = &v1; fs; fs = fs == &v1 ? &v2 : NULL) {
		assert_int_equal(cgroupfs_cpu_ns(fs, "/"), 31 * NS_PER_SECOND / sysconf(_SC_CLK_TCK));
		assert_memory(fs, "/", 700 << 10, 600 << 10, 400 << 10, 1000 << 10, 77, 7);
	}

	/* A real root. */
	scratch_write("cg/cpu.stat", "usage_usec 5\n");
	scratch_write("cg/memory.stat",
		      "anon 4000\nfile_mapped 1\nfile 3000\ninactive_file 2500\npgfault 50\npgmajfault 6\n");
	assert_int_equal(cgroupfs_cpu_ns(&v2, "/"), 5000);
	assert_memory(&v2, "/", 7000, 4500, 4000, 1000 << 10, 50, 6);

	/* The root of a namespace. */
	scratch_write("cg/memory.current", "9000\n");
	scratch_write("cg/memory.max", "max\n");
	assert_memory(&v2, "/", 9000, 6500, 4000, 1000 << 10, 50, 6);
}

TEST(a_field_is_a_whole_word_at_the_start_of_a_line)
{
	static const struct {
		const char *text, *key;
		int64_t number;
	} cases[] = { { "a 1\nb\t2", "b", 2 }, { "ab 1\nxa 2\n\na 3\n", "a", 3 },
		      { "a\n5\n", "a", -1 },   { "a max\n", "a", -1 },
		      { "a -4\n", "a", -1 },   { "", "a", -1 },
		      { "", "", -1 },          { "42\n", "", 42 },
		      { "a", "a", -1 } };
	for (size_t i = 0; i < COUNT(cases); i++)
		assert_int_equal(procfs_field(cases[i].text, cases[i].key), cases[i].number);
}

TEST(fields_are_found_among_any_others)
{
	property_rounds(300) {
		auto_free char *before = property_text("ab 1\n", 30), *after = property_text("abk 1\n", 30);
		int64_t number = property_range(0, INT64_MAX - 1);
		auto_free char *text = xasprintf("%s\nkk 1\nk %lld\n%s", before, (long long)number, after);
		assert_int_equal(procfs_field(text, "k"), number);
		assert_int_equal(procfs_field(before, "k"), -1);
	}
}

TEST(the_lower_limit_of_tasks_counts)
{
	assert_int_equal(procfs_tasks("proc").count, -1);
	scratch_write("proc/loadavg", "0.10 0.20 0.30 2/345 6789\n");
	scratch_write("proc/sys/kernel/pid_max", "4000\n");
	assert_int_equal(procfs_tasks("proc").count, 345);
	assert_int_equal(procfs_tasks("proc").most, 4000);
	scratch_write("proc/sys/kernel/threads-max", "3000\n");
	assert_int_equal(procfs_tasks("proc").most, 3000);
}

TEST(interfaces_have_their_columns)
{
	assert_null(procfs_interfaces("dev"));
	scratch_write("dev", "Inter-|   Receive |  Transmit\n face |bytes    packets errs|bytes\n"
			     "  eth0:12345678901 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16\n");
	auto_json json *all = procfs_interfaces("dev");
	assert_string_equal(json_text(all), "[{\"name\":\"eth0\",\"rxBytes\":12345678901,\"rxErrors\":3,"
					    "\"txBytes\":9,\"txErrors\":11}]");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		scratch_test(v1_counts_all_below_a_group),
		scratch_test(v2_has_other_names_and_units),
		scratch_test(a_scope_has_the_limit_and_the_processes_of_the_group_that_crun_makes_in_it),
		scratch_test(a_group_that_has_gone_is_not_the_machine),
		scratch_test(the_node_is_read_from_what_its_root_has),
		cmocka_unit_test(a_field_is_a_whole_word_at_the_start_of_a_line),
		cmocka_unit_test(fields_are_found_among_any_others),
		scratch_test(the_lower_limit_of_tasks_counts),
		scratch_test(interfaces_have_their_columns),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
