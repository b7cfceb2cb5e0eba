/*
 * signals.h - what the machine has left of all that pods can use up
 *
 * nodefs is the file system of the root directory, and imagefs that of the state directory.
 */
#pragma once

#include <stdbool.h>

#include "kube/threshold.h"

struct reading {
	int64_t available, capacity; /* a capacity of 0: it cannot be told, or has no threshold */
};

void signals_read(struct reading readings[SIGNAL_COUNT]);

/* The threshold's text among evictionHard or evictionSoft, or NULL. */
const char *signals_threshold(enum signal signal, bool is_soft);

/* Whether a path lies on the file system of a disk's signal. */
bool signals_cover(enum signal signal, const char *path);
