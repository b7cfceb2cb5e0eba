#include "nodeworker/pressure/signals.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "base/cgroupfs.h"
#include "base/disk.h"
#include "base/procfs.h"
#include "proto/layout.h"
#include "proto/settings.h"

const char *signals_threshold(enum signal signal, bool is_soft)
{
	json *thresholds = is_soft ? settings.eviction_soft : settings.eviction_hard;
	const char *text = json_str(json_key(thresholds, signal_names[signal]), "");
	/* The pods together are held to the node's thresholds too, where a reservation leaves them less. */
	if (signal == SIGNAL_PODS_MEMORY && !text && settings_confine_pods() && settings_reserved("memory"))
		return signals_threshold(SIGNAL_MEMORY, is_soft);
	return text;
}

static bool matters(enum signal signal)
{
	return signals_threshold(signal, false) || signals_threshold(signal, true);
}

static struct reading memory_of(const char *group, int64_t reserved)
{
	int64_t capacity = procfs_memory(PROCFS, "MemTotal:") - reserved;
	int64_t used = cgroupfs_memory(cgroupfs_own(), group).working_set;
	return used < 0 || capacity <= 0 ? (struct reading){ 0 }
					 : (struct reading){ MAX(capacity - used, 0), capacity };
}

static const char *directory_of(enum signal signal)
{
	return signal <= SIGNAL_NODEFS_INODES ? settings.root_dir : settings.state_dir;
}

/* The signal of its inodes is the next. */
static void read_disk(enum signal signal, struct reading *readings)
{
	struct disk_usage disk;
	if ((!matters(signal) && !matters(signal + 1)) || disk_usage_of(directory_of(signal), &disk) < 0)
		return;
	readings[signal] = (struct reading){ disk.available, disk.capacity };
	readings[signal + 1] = (struct reading){ disk.inodes_free, disk.inodes };
}

void signals_read(struct reading readings[SIGNAL_COUNT])
{
	for (enum signal signal = 0; signal < SIGNAL_COUNT; signal++)
		readings[signal] = (struct reading){ 0 };
	if (matters(SIGNAL_MEMORY))
		readings[SIGNAL_MEMORY] = memory_of("/", 0);
	if (matters(SIGNAL_PODS_MEMORY)) {
		auto_free char *pods = layout_pods_cgroup(layout_driver());
		readings[SIGNAL_PODS_MEMORY] = memory_of(pods, settings_reserved("memory"));
	}
	read_disk(SIGNAL_NODEFS, readings);
	read_disk(SIGNAL_IMAGEFS, readings);
	struct procfs_tasks tasks = matters(SIGNAL_PIDS) ? procfs_tasks(PROCFS) : (struct procfs_tasks){ 0 };
	if (tasks.count >= 0 && tasks.most > 0)
		readings[SIGNAL_PIDS] = (struct reading){ MAX(tasks.most - tasks.count, 0), tasks.most };
}

bool signals_cover(enum signal signal, const char *path)
{
	struct stat disk, its;
	return stat(directory_of(signal), &disk) == 0 && stat(path, &its) == 0 && disk.st_dev == its.st_dev;
}
