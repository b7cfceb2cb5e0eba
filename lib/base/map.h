/*
 * map.h - pointers by string key, in order of insertion
 *
 * A zeroed struct is empty. The map copies keys and does not own values.
 */
#pragma once

#include <json-c/linkhash.h>
#include <stddef.h>

struct map {
	struct lh_table *table;
	int removals;
};

/* NULL if absent. */
void *map_get(const struct map *m, const char *key);

/* value must not be NULL. A key that is there keeps its place in the order. */
void map_put(struct map *m, const char *key, void *value);

/* Remove a key and return its value, or NULL. */
void *map_take(struct map *m, const char *key);

/* The oldest value, or NULL. */
void *map_first(const struct map *m);

size_t map_count(const struct map *m);

/* Empty the map, after calling release (unless NULL) on each value. */
void map_clear(struct map *m, void (*release)(void *value));

/* Visit every value as `type *value`. The body may remove that entry, and must not add or remove others. */
#define map_each(m, type, value)                                                                             \
	for (struct map_cursor value##_at = map_begin(m); value##_at.next; value##_at.next = NULL)           \
		for (type * value; (value = map_next(&value##_at));) /* NOLINT(bugprone-macro-parentheses)   \
								      */

struct map_cursor {
	struct lh_entry *next;
};
struct map_cursor map_begin(const struct map *m);
void *map_next(struct map_cursor *cursor);
