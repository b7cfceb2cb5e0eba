/*
 * caller.h - what the patcher keeps for one connection, as its peer_data()
 *
 * It makes the end of a connection cost no more than what was said on it.
 */
#pragma once

#include <sys/queue.h>

#include "base/map.h"

/* A zeroed struct is empty. */
struct caller {
	LIST_HEAD(, target) targets; /* those that it spoke of last */
	struct map requests;         /* unanswered, by id */
	struct map waiting;          /* those of them that the sender has not been given yet, in order */
};
