/*
 * postings.h - an index: any number of items under each tag
 *
 * The index is a struct map, which is empty again once every posting has been
 * removed. Callers own the postings. Each operation takes constant time.
 */
#pragma once

#include <sys/queue.h>

#include "base/map.h"

struct posting {
	void *item;
	struct posting_list *list;
	LIST_ENTRY(posting) link;
};

void postings_add(struct map *index, const char *tag, struct posting *p, void *item);
void postings_remove(struct map *index, struct posting *p);

/* Go on with LIST_NEXT(p, link). NULL if there is none. */
struct posting *postings_first(const struct map *index, const char *tag);
size_t postings_count(const struct map *index, const char *tag);
