/*
 * threshold.h - kubelet's eviction signals, and the amounts that they are held against
 */
#pragma once

#include <stdint.h>

#include "podvisor/err.h"

/* In the order in which they lead to an eviction. */
enum signal {
	SIGNAL_MEMORY,
	SIGNAL_PODS_MEMORY,
	SIGNAL_NODEFS,
	SIGNAL_NODEFS_INODES,
	SIGNAL_IMAGEFS,
	SIGNAL_IMAGEFS_INODES,
	SIGNAL_PIDS,
	SIGNAL_COUNT
};

/* Ends with NULL. */
extern const char *const signal_names[SIGNAL_COUNT + 1];

/* What a quantity, or a percentage of `capacity`, comes to. As with kubelet, "100%" is 0, and so never met.
 */
int threshold_parse(const char *text, int64_t capacity, int64_t *amount, struct err *e);

/* The same for text that is known to be good; NULL is 0. */
int64_t threshold_amount(const char *text, int64_t capacity);
