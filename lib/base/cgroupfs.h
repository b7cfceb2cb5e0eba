/*
 * cgroupfs.h - what a cgroup and all below it use, on v1, hybrid and v2
 *
 * A group is a path from the root of a hierarchy, such as "/kubepods". A figure that cannot be
 * had, because the group has gone or lacks the controller, is -1.
 *
 * The group "/" is the node: the machine, or the root of our cgroup namespace. A real root
 * lacks some files, and its figures then come from those that it has, or from procfs.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CGROUPFS "/sys/fs/cgroup"

bool cgroup_is_v2(void);

struct cgroupfs {
	const char *mount, *proc;
	bool is_v2; /* not on a hybrid layout, which has its controllers on v1 */
};

/* This machine's. */
const struct cgroupfs *cgroupfs_own(void);

/* Processor time since the group was made. */
int64_t cgroupfs_cpu_ns(const struct cgroupfs *fs, const char *group);

struct cgroupfs_memory {
	int64_t usage;
	int64_t working_set; /* usage less the inactive page cache, as cAdvisor has it */
	int64_t rss;
	int64_t limit; /* -1 also if there is none; for the node, the machine's memory */
	int64_t faults, major_faults;
};
struct cgroupfs_memory cgroupfs_memory(const struct cgroupfs *fs, const char *group);

/* The processes in the group itself. */
int64_t cgroupfs_processes(const struct cgroupfs *fs, const char *group);
