/*
 * survey.h - measuring directory trees (disk.h) from the loop, without holding it
 *
 * Trees are walked only when asked for, in slices of 2 ms. Small ones go first, and are walked anew
 * for each survey. Large ones take turns, and their figures are kept for 10 s, or for 20 times as
 * long as the walk took if that is more. A walk goes on when nobody waits for it any longer, and
 * the next survey has its figure.
 */
#pragma once

#include <sys/queue.h>

#include "base/disk.h"
#include "base/loop.h"
#include "base/map.h"

#define SURVEY_SMALL_ENTRIES 1000

/* A zeroed struct is empty. */
struct survey {
	struct map trees;
	int64_t until_ms;
	struct loop_timer timer;
	loop_fn *fn;
	void *arg;
	LIST_ENTRY(survey) link;
};

void survey_add(struct survey *s, const char *path);

/* Call fn once, from the loop, when all that were added are measured. Large ones get patience_ms. */
void survey_wait(struct survey *s, int64_t patience_ms, loop_fn *fn, void *arg);

/* The newest figure of one that was added, however old. NULL if there is none, or no such directory. */
const struct disk_usage *survey_result(const struct survey *s, const char *path);

/* Stop waiting, and make it empty. */
void survey_clear(struct survey *s);

/* Drop the figures and walks of the trees that nobody has added since then, on clock_ms(). */
void survey_forget(int64_t since_ms);
