/*
 * pages.h - going through all pods for one visit, a few at a time
 *
 * The next page is fetched only when asked for, so a visit holds one page, whatever the number of
 * pods and however slow its caller.
 */
#pragma once

#include "https/visit.h"

/* The first member of the owner's struct, so that one pointer is the arg of all hooks. */
struct pages {
	struct visit *visit;
	/* Has the visit, whose hook of visit_on_gone() is `release`. The array of Sightings is borrowed. */
	void (*on_page)(struct pages *pages, json *sightings);
	/* The visit is over, as the caller has gone or a page could not be had. */
	loop_fn *release;
	char *after; /* in on_page, NULL for the last page. The owner frees it. */
};

/* Fetch the next page, or after the last the first again. Fit to be on_room of visit_begin(). */
void pages_next(void *pages);

/* Write a page's part of an answer that has begun. Then fetch the next page, or end and release. */
void pages_write(struct pages *pages, const struct buf *text);
