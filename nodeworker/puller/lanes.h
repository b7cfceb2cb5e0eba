/*
 * lanes.h - doing a list of jobs side by side, in forks of this process
 *
 * Unpacking blocks and takes a core, so processes serve better than one loop.
 * They die with their parent, which must have no threads and no other children.
 */
#pragma once

#include "podvisor/err.h"

#define LANES_MAX 3

struct lanes_work {
	size_t jobs;
	size_t lanes; /* at most; with fewer than two, this process does the jobs, and nobody enters */
	int (*enter)(void *arg, size_t lane, struct err *e); /* first, in each fork */
	int (*run)(void *arg, size_t job, struct err *e);
	void *arg;
};

/* Jobs start in order. The first failure is the result, and has the other lanes killed. */
int lanes_run(const struct lanes_work *work, struct err *e);

/* Zeroed memory that later forks share with us. */
void *lanes_share(size_t size) NEVER_NULL;
void lanes_unshare(void *memory, size_t size);
