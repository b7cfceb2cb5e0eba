#include "base/map.h"

#include <stdlib.h>

#include "podvisor/mem.h"

static void free_key(struct lh_entry *entry)
{
	free(lh_entry_k(entry));
}

static struct lh_entry *find(const struct map *m, const char *key)
{
	return m->table ? lh_table_lookup_entry(m->table, key) : NULL;
}

void *map_get(const struct map *m, const char *key)
{
	const struct lh_entry *entry = find(m, key);
	return entry ? lh_entry_v(entry) : NULL;
}

void map_put(struct map *m, const char *key, void *value)
{
	struct lh_entry *entry = find(m, key);
	if (entry) {
		lh_entry_set_val(entry, value);
		return;
	}
	if (!m->table)
		m->table = lh_kchar_table_new(4, free_key);
	/* Each removal leaves a mark that look-ups must pass, until the table is rebuilt. */
	if (m->table && m->removals > m->table->size / 4) {
		m->removals = 0;
		lh_table_resize(m->table, m->table->size);
	}
	if (!m->table || lh_table_insert(m->table, xstrdup(key), value) < 0)
		abort();
}

void *map_take(struct map *m, const char *key)
{
	struct lh_entry *entry = find(m, key);
	if (!entry)
		return NULL;
	void *value = lh_entry_v(entry);
	lh_table_delete_entry(m->table, entry);
	m->removals++;
	if (!map_count(m)) /* a table never shrinks */
		map_clear(m, NULL);
	return value;
}

void *map_first(const struct map *m)
{
	struct map_cursor cursor = map_begin(m);
	return map_next(&cursor);
}

size_t map_count(const struct map *m)
{
	return m->table ? (size_t)lh_table_length(m->table) : 0;
}

void map_clear(struct map *m, void (*release)(void *value))
{
	struct map old = *m;
	*m = (struct map){ 0 };
	if (release)
		map_each(&old, void, value)
			release(value);
	if (old.table)
		lh_table_free(old.table);
}

struct map_cursor map_begin(const struct map *m)
{
	return (struct map_cursor){ m->table ? lh_table_head(m->table) : NULL };
}

void *map_next(struct map_cursor *cursor)
{
	const struct lh_entry *entry = cursor->next;
	if (!entry)
		return NULL;
	cursor->next = lh_entry_next(entry);
	return lh_entry_v(entry);
}
