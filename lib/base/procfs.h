/*
 * procfs.h - numbers from the kernel's text files
 *
 * A number that cannot be had is -1. `proc` is where procfs is mounted.
 */
#pragma once

#include "base/json.h"

#define PROCFS "/proc"
#define PROCFS_BOOT_ID PROCFS "/sys/kernel/random/boot_id"

/* The number on the first line that starts with key and a blank. With "", the one at the very start. */
int64_t procfs_field(const char *text, const char *key);
/* The same in a file. */
int64_t procfs_number(const char *dir, const char *name, const char *key);

/* A line of meminfo, such as "MemTotal:", in bytes. */
int64_t procfs_memory(const char *proc, const char *key);

/* How many threads there are, and how many there can be. */
struct procfs_tasks {
	int64_t count, most;
};
struct procfs_tasks procfs_tasks(const char *proc);

/* A net/dev file, as a new array of {name, rxBytes, rxErrors, txBytes, txErrors}; NULL if unreadable. */
json *procfs_interfaces(const char *path);
