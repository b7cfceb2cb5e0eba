/*
 * disk.h - how full a file system is, and how much of it a directory tree takes
 *
 * A tree is walked a step at a time, so the caller decides how long it may take. The walk follows no
 * symlink, crosses no mount, and counts allocated blocks. A file with N names counts 1/N under each.
 */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <stdint.h>

/* A walk holds a descriptor for each level, and leaves out what is deeper or comes later than this. */
#define DISK_DEPTH_MAX 64
#define DISK_ENTRIES_MAX 10000000

struct disk_usage {
	int64_t wall_s;                                   /* when it was taken */
	int64_t capacity, available, inodes, inodes_free; /* of the file system */
	int64_t used, inodes_used;
	bool is_partial; /* a limit was reached, or something could not be read */
};

/* Of the whole file system that path lies on. Returns 0 or -errno. */
int disk_usage_of(const char *path, struct disk_usage *out);

struct disk_walk {
	struct disk_usage usage; /* so far */
	int64_t entries;
	double shared_bytes, shared_inodes;
	int depth;
	DIR *open[DISK_DEPTH_MAX];
};

/* Returns 0 or -errno. The directory itself counts, and may be a mount point. */
int disk_walk_begin(struct disk_walk *walk, const char *path);

/* Look at one entry. False when the walk has ended, and holds nothing any more. */
bool disk_walk_step(struct disk_walk *walk);

/* Give it up. Does nothing to one that is zeroed or has ended. */
void disk_walk_stop(struct disk_walk *walk);
