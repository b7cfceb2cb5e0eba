#include "proto/log/logset.h"

#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "base/crash.h"
#include "base/file.h"
#include "base/text.h"
#include "podvisor/clock.h"

#define SUFFIX ".%Y%m%d-%H%M%S"

static struct stamp suffix_of(int64_t stamp)
{
	struct stamp suffix = { "" };
	struct tm tm;
	strftime(suffix.text, sizeof(suffix.text), SUFFIX, gmtime_r(&(time_t){ stamp }, &tm));
	return suffix;
}

char *logset_path(const struct logset *set, int64_t stamp)
{
	return xasprintf("%s%s", set->path, suffix_of(stamp).text);
}

int64_t logset_stamp(const struct logset *set, const char *name)
{
	const char *current = basename(set->path);
	struct tm tm = { 0 };
	if (!text_starts(name, current) || !strptime(name + strlen(current), SUFFIX, &tm))
		return 0;
	int64_t stamp = timegm(&tm);
	return stamp > 0 && text_equal(name + strlen(current), suffix_of(stamp).text) ? stamp : 0;
}

struct logset_file *logset_add(struct logset *set, int64_t stamp)
{
	if (!set->storage || set->files + set->count == set->storage + set->capacity) {
		if (set->storage)
			memmove(set->storage, set->files, set->count * sizeof(*set->files));
		set->capacity = 2 * set->count + 4;
		set->files = set->storage = xrealloc(set->storage, set->capacity, sizeof(*set->files));
	}
	set->files[set->count] = (struct logset_file){ .stamp = stamp };
	return &set->files[set->count++];
}

static int by_stamp(const void *a, const void *b)
{
	const struct logset_file *first = a, *second = b;
	return (first->stamp > second->stamp) - (first->stamp < second->stamp);
}

int logset_load(struct logset *set)
{
	logset_free(set);
	auto_free char *parent = xasprintf("%.*s.", (int)(basename(set->path) - set->path), set->path);
	auto_dir DIR *dir = opendir(parent);
	if (!dir)
		return -errno;
	for (const char *name; (name = file_next_name(dir));) {
		int64_t stamp = logset_stamp(set, name);
		if (stamp)
			logset_add(set, stamp);
	}
	if (set->count)
		qsort(set->files, set->count, sizeof(*set->files), by_stamp);
	return 0;
}

void logset_free(struct logset *set)
{
	free(set->storage);
	*set = (struct logset){ .path = set->path };
}

int64_t logset_newest(const struct logset *set)
{
	return set->count ? set->files[set->count - 1].stamp : 0;
}

size_t logset_rank(const struct logset *set, int64_t stamp)
{
	size_t low = 0, high = set->count;
	while (low < high) {
		size_t middle = low + (high - low) / 2;
		if (set->files[middle].stamp < stamp)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

int logset_remove_oldest(struct logset *set, bool spares_readers)
{
	auto_free char *path = logset_path(set, set->files[0].stamp);
	/* The lock lasts until the name is gone, so a reader that gets its own can tell. */
	auto_close int fd = open(path, O_RDONLY | O_NONBLOCK | O_CLOEXEC);
	if (fd < 0 && errno != ENOENT)
		return -errno;
	if (fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK && spares_readers)
		return -EWOULDBLOCK;
	CRASH_STEP("unlink", "rotated-log");
	if (unlink(path) < 0 && errno != ENOENT)
		return -errno;
	set->files++;
	set->count--;
	return 0;
}

int logset_prune(struct logset *set, int64_t max_files)
{
	int r = 0;
	/* The newest always stays, for the next name to follow. */
	while (r == 0 && max_files > 1 && (int64_t)set->count >= max_files)
		r = logset_remove_oldest(set, true);
	return r;
}
