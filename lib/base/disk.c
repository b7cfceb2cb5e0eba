#include "base/disk.h"

#include <sys/stat.h>
#include <sys/statvfs.h>

#include "base/file.h"
#include "podvisor/clock.h"

#define BLOCK_BYTES 512

int disk_usage_of(const char *path, struct disk_usage *out)
{
	struct statvfs fs;
	if (statvfs(path, &fs) < 0)
		return -errno;
	*out = (struct disk_usage){ .wall_s = clock_wall_s(),
				    .capacity = (int64_t)(fs.f_blocks * fs.f_frsize),
				    .available = (int64_t)(fs.f_bavail * fs.f_frsize),
				    .inodes = (int64_t)fs.f_files,
				    .inodes_free = (int64_t)fs.f_ffree,
				    .used = (int64_t)((fs.f_blocks - fs.f_bfree) * fs.f_frsize),
				    .inodes_used = (int64_t)(fs.f_files - fs.f_ffree) };
	return 0;
}

/* Without a sync, a mount point of a dead server holds nobody up. */
static int look_at(DIR *dir, const char *name, struct statx *st)
{
	return statx(dirfd(dir), name,
		     AT_EMPTY_PATH | AT_SYMLINK_NOFOLLOW | AT_NO_AUTOMOUNT | AT_STATX_DONT_SYNC,
		     STATX_TYPE | STATX_NLINK | STATX_BLOCKS, st);
}

/* Shares, unlike a set of the inodes seen, take no memory. */
static void count(struct disk_walk *walk, const struct statx *st)
{
	int64_t bytes = (int64_t)st->stx_blocks * BLOCK_BYTES;
	if (S_ISDIR(st->stx_mode) || st->stx_nlink <= 1) {
		walk->usage.used += bytes;
		walk->usage.inodes_used++;
	} else {
		walk->shared_bytes += (double)bytes / st->stx_nlink;
		walk->shared_inodes += 1.0 / st->stx_nlink;
	}
}

int disk_walk_begin(struct disk_walk *walk, const char *path)
{
	*walk = (struct disk_walk){ 0 };
	auto_dir DIR *top = file_list(AT_FDCWD, path);
	struct statx st;
	if (!top || look_at(top, "", &st) < 0 || disk_usage_of(path, &walk->usage) < 0)
		return -errno;
	walk->usage.used = walk->usage.inodes_used = 0;
	count(walk, &st);
	walk->open[walk->depth++] = TAKE(top);
	return 0;
}

static void visit(struct disk_walk *walk, DIR *dir, const char *name)
{
	struct statx st;
	if (look_at(dir, name, &st) < 0) {
		walk->usage.is_partial |= errno != ENOENT;
		return;
	}
	if (st.stx_attributes & STATX_ATTR_MOUNT_ROOT)
		return;
	count(walk, &st);
	if (!S_ISDIR(st.stx_mode))
		return;
	DIR *below = walk->depth < DISK_DEPTH_MAX ? file_list_child(dirfd(dir), name) : NULL;
	if (below)
		walk->open[walk->depth++] = below;
	else
		walk->usage.is_partial |= walk->depth == DISK_DEPTH_MAX || errno != ENOENT;
}

static int64_t rounded(double number)
{
	return ((int64_t)(number * 2) + 1) / 2;
}

bool disk_walk_step(struct disk_walk *walk)
{
	DIR **dir = &walk->open[walk->depth - 1];
	const char *name = file_next_name(*dir);
	if (!name) {
		closedir_if_open(dir);
		walk->depth--;
	} else if (++walk->entries > DISK_ENTRIES_MAX) {
		walk->usage.is_partial = true;
		disk_walk_stop(walk);
	} else {
		visit(walk, *dir, name);
	}
	if (walk->depth)
		return true;

	walk->usage.used += rounded(walk->shared_bytes);
	walk->usage.inodes_used += rounded(walk->shared_inodes);
	return false;
}

void disk_walk_stop(struct disk_walk *walk)
{
	while (walk->depth)
		closedir_if_open(&walk->open[--walk->depth]);
}
