#include "supervisor/store/postings.h"

#include <stdlib.h>
#include <string.h>

#include "podvisor/mem.h"

struct posting_list {
	LIST_HEAD(, posting) postings;
	size_t count;
	char tag[];
};

void postings_add(struct map *index, const char *tag, struct posting *p, void *item)
{
	struct posting_list *list = map_get(index, tag);
	if (!list) {
		size_t size = strlen(tag) + 1;
		list = xcalloc(1, sizeof(*list) + size);
		memcpy(list->tag, tag, size);
		map_put(index, tag, list);
	}
	*p = (struct posting){ .item = item, .list = list };
	LIST_INSERT_HEAD(&list->postings, p, link);
	list->count++;
}

void postings_remove(struct map *index, struct posting *p)
{
	LIST_REMOVE(p, link);
	if (!--p->list->count)
		free(map_take(index, p->list->tag));
}

struct posting *postings_first(const struct map *index, const char *tag)
{
	const struct posting_list *list = map_get(index, tag);
	return list ? LIST_FIRST(&list->postings) : NULL;
}

size_t postings_count(const struct map *index, const char *tag)
{
	const struct posting_list *list = map_get(index, tag);
	return list ? list->count : 0;
}
