/*
 * trail.h - hearing, by inotify, of any change to what some paths lead to
 *
 * A path is followed through its symlinks as far as it exists, and each step is
 * watched. So it may be absent, and any part of it may be replaced. After a change
 * the watches are out of date: begin anew, follow each path, and only then read it.
 * A file system that is mounted over a part of a path goes unnoticed.
 */
#pragma once

#include "base/loop.h"
#include "base/map.h"
#include "podvisor/err.h"

/* Zero it, and set the first two. */
struct trail {
	loop_fn *on_change;
	bool (*matters)(const char *name); /* of an entry of a directory that a path ends in */

	struct loop_io io;
	struct map names; /* "<watch>/<name>" that a path goes through; "<watch>/" where one ends */
	int failure;
};

/* Forget all paths. */
void trail_begin(struct trail *t);

/* path is absolute. */
void trail_follow(struct trail *t, const char *path);

/* Fails if, since the beginning, something could not be watched. */
int trail_check(const struct trail *t, struct err *e);

void trail_end(struct trail *t);
