#include "base/cgroupfs.h"

#include <linux/magic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/vfs.h>
#include <unistd.h>

#include "base/procfs.h"
#include "base/text.h"
#include "podvisor/clock.h"

#define TEXT_MAX (64 << 20)
#define NO_LIMIT (INT64_C(1) << 62) /* v1 has no word for it, only a huge number */

bool cgroup_is_v2(void)
{
	struct statfs fs;
	return statfs(CGROUPFS, &fs) == 0 && fs.f_type == CGROUP2_SUPER_MAGIC;
}

const struct cgroupfs *cgroupfs_own(void)
{
	static struct cgroupfs own;
	if (!own.mount)
		own = (struct cgroupfs){ CGROUPFS, PROCFS, cgroup_is_v2() };
	return &own;
}

static char *dir_of(const struct cgroupfs *fs, const char *controller, const char *group)
{
	return xasprintf("%s/%s%s", fs->mount, fs->is_v2 ? "." : controller, group);
}

/* In a scope on v2, crun gives the processes and their limits to a group of its own. */
static char *inmost_dir_of(const struct cgroupfs *fs, const char *controller, const char *group)
{
	auto_free char *dir = dir_of(fs, controller, group);
	auto_free char *inner =
		fs->is_v2 && text_ends(group, ".scope") ? xasprintf("%s/container", dir) : NULL;
	return inner && file_exists(AT_FDCWD, inner) ? TAKE(inner) : TAKE(dir);
}

static bool read_text(const char *dir, const char *name, struct buf *out)
{
	auto_free char *path = xasprintf("%s/%s", dir, name);
	return file_read(AT_FDCWD, path, TEXT_MAX, out, &(struct err){ "" }) == 0;
}

static int64_t machine_cpu_ns(const char *proc)
{
	/* user, nice, system, idle, iowait, irq, softirq */
	static const bool is_work[] = { true, true, true, false, false, true, true };
	auto_buf struct buf text = { 0 };
	if (!read_text(proc, "stat", &text) || !text_starts(text.data, "cpu "))
		return -1;
	char *at = text.data + strlen("cpu ");
	int64_t ticks = 0;
	for (size_t i = 0; i < COUNT(is_work); i++)
		ticks += strtoll(at, &at, 10) * is_work[i];
	return ticks * (NS_PER_SECOND / sysconf(_SC_CLK_TCK));
}

int64_t cgroupfs_cpu_ns(const struct cgroupfs *fs, const char *group)
{
	auto_free char *dir = dir_of(fs, "cpuacct", group);
	int64_t used = fs->is_v2 ? procfs_number(dir, "cpu.stat", "usage_usec")
				 : procfs_number(dir, "cpuacct.usage", "");
	if (used < 0)
		return text_equal(group, "/") ? machine_cpu_ns(fs->proc) : -1;
	return fs->is_v2 ? used * 1000 : used;
}

static int64_t less(int64_t whole, int64_t part)
{
	return whole < 0 ? -1 : MAX(whole - MAX(part, 0), 0);
}

static struct cgroupfs_memory machine_memory(const char *proc)
{
	int64_t usage = less(procfs_memory(proc, "MemTotal:"), procfs_memory(proc, "MemFree:"));
	return (struct cgroupfs_memory){ .usage = usage,
					 .working_set = less(usage, procfs_memory(proc, "Inactive(file):")),
					 .rss = procfs_memory(proc, "AnonPages:"),
					 .faults = procfs_number(proc, "vmstat", "pgfault"),
					 .major_faults = procfs_number(proc, "vmstat", "pgmajfault") };
}

struct cgroupfs_memory cgroupfs_memory(const struct cgroupfs *fs, const char *group)
{
	static const struct names {
		const char *usage, *limit, *inactive, *rss, *faults, *major_faults;
	} v1 = { "memory.usage_in_bytes", "memory.limit_in_bytes", "total_inactive_file", "total_rss",
		 "total_pgfault",         "total_pgmajfault" },
	  v2 = { "memory.current", "memory.max", "inactive_file", "anon", "pgfault", "pgmajfault" };
	const struct names *names = fs->is_v2 ? &v2 : &v1;
	bool is_node = text_equal(group, "/");
	auto_free char *dir = dir_of(fs, "memory", group);
	auto_buf struct buf text = { 0 };
	const char *stat = read_text(dir, "memory.stat", &text) ? buf_str(&text) : "";

	struct cgroupfs_memory m = { .usage = *stat ? procfs_number(dir, names->usage, "") : -1,
				     .rss = procfs_field(stat, names->rss),
				     .faults = procfs_field(stat, names->faults),
				     .major_faults = procfs_field(stat, names->major_faults) };
	/* The sum that v1's root gives as its usage. */
	if (m.usage < 0 && is_node && m.rss >= 0)
		m.usage = m.rss + MAX(procfs_field(stat, "file"), 0);
	m.working_set = less(m.usage, procfs_field(stat, names->inactive));
	if (m.usage < 0 && is_node)
		m = machine_memory(fs->proc);
	auto_free char *limited = inmost_dir_of(fs, "memory", group);
	m.limit = is_node ? procfs_memory(fs->proc, "MemTotal:") : procfs_number(limited, names->limit, "");
	m.limit = m.limit < NO_LIMIT ? m.limit : -1;
	return m;
}

int64_t cgroupfs_processes(const struct cgroupfs *fs, const char *group)
{
	auto_free char *dir = inmost_dir_of(fs, "cpuacct", group);
	auto_buf struct buf pids = { 0 };
	if (!read_text(dir, "cgroup.procs", &pids))
		return -1;
	int64_t count = 0;
	for (size_t i = 0; i < pids.len; i++)
		count += pids.data[i] == '\n';
	return count;
}
