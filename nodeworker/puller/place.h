/*
 * place.h - finding where a tar entry belongs, never outside the layer
 *
 * Paths resolve as if the layer's directory were "/", whatever symlinks it has.
 * One directory is kept open, since a tar lists neighbours together. It gets
 * its times back when it is left, so no list of directories has to be kept.
 */
#pragma once

#include <sys/stat.h>

#include "podvisor/err.h"

/* Set root, and dirfd to -1; zero the rest. */
struct place {
	int root;
	int dirfd;      /* the directory entered */
	size_t implied; /* how many directories were made for want of an entry */
	char *path;
	struct timespec times[2];
};

/* A tar's path without ".", ".." and spare slashes, "" for the root, to free. NULL if it climbs out. */
char *place_clean_path(const char *path);

/* Cut a path in two: returns its last name, and sets *directory to the rest, for the caller to free. */
const char *place_split(const char *path, char **directory);

/* Open a directory as place->dirfd, making it and its parents if need be. Returns 0 or -errno. */
int place_enter(struct place *place, const char *directory);
void place_leave(struct place *place);

/*
 * Have a directory of this name in the one entered, in place of anything else.
 * Returns a new descriptor or -errno.
 */
int place_make_directory(struct place *place, const char *name);

/* Remove whatever has this name in the directory entered. Returns 0 or -errno. */
int place_clear(struct place *place, const char *name);
