#include "supervisor/store/table.h"

#include <libgen.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "proto/reads.h"

#define SLACK (64 << 10)
#define FILE_MAX (1 << 30)

/* The table in memory. */

static size_t size_of(const char *key, const char *value)
{
	return value ? strlen(key) + strlen(value) : 0;
}

static void cell_free(void *value)
{
	struct table_cell *cell = value;
	if (cell)
		free(cell->value);
	free(cell);
}

static void set_cell(struct table *t, const char *key, json *value, int64_t version)
{
	struct table_cell *cell = map_take(&t->cells, key);
	t->bytes -= size_of(key, cell ? cell->value : NULL);
	cell_free(cell);
	t->serial = version > t->serial ? version : t->serial;
	if (!value)
		return;
	size_t size = strlen(key) + 1;
	cell = xcalloc(1, sizeof(*cell) + size);
	cell->version = version;
	cell->value = xstrdup(json_text(value));
	memcpy(cell->key, key, size);
	map_put(&t->cells, key, cell);
	t->bytes += size_of(key, cell->value);
}

struct receipt {
	char *key, *name;
};

struct receipts {
	size_t count;
	struct receipt *all; /* the oldest first */
	char uid[];
};

static void drop_receipt(struct receipts *r, size_t place)
{
	free(r->all[place].key);
	free(r->all[place].name);
	memmove(r->all + place, r->all + place + 1, (--r->count - place) * sizeof(*r->all));
}

static void receipts_free(void *value)
{
	struct receipts *r = value;
	while (r->count)
		drop_receipt(r, r->count - 1);
	free(r->all);
	free(r);
}

static const struct receipt *find_receipt(const struct receipts *r, const char *key)
{
	for (size_t i = 0; r && i < r->count; i++)
		if (text_equal(r->all[i].key, key))
			return &r->all[i];
	return NULL;
}

static void set_receipt(struct table *t, const char *uid, const char *key, const char *name)
{
	struct receipts *r = map_get(&t->receipts, uid);
	if (!r) {
		size_t size = strlen(uid) + 1;
		r = xcalloc(1, sizeof(*r) + size);
		memcpy(r->uid, uid, size);
		map_put(&t->receipts, uid, r);
	}
	const struct receipt *old = find_receipt(r, key);
	if (old || r->count == SHARED_RECEIPTS_MAX)
		drop_receipt(r, old ? (size_t)(old - r->all) : 0);
	r->all = xrealloc(r->all, r->count + 1, sizeof(*r->all));
	r->all[r->count++] = (struct receipt){ xstrdup(key), xstrdup(name) };
}

static void apply(struct table *t, json *line)
{
	const char *key = json_str(line, "key"), *uid = json_str(line, "by");
	if (json_key(line, "serial"))
		set_cell(t, key, json_key(line, "value"), json_int(line, "serial", 0));
	if (uid)
		set_receipt(t, uid, key, json_str_or(line, "name", ""));
}

void table_clear(struct table *t)
{
	map_clear(&t->cells, cell_free);
	map_clear(&t->receipts, receipts_free);
	*t = (struct table){ .path = t->path, .is_alive = t->is_alive, .arg = t->arg };
}

const struct table_cell *table_get(const struct table *t, const char *key)
{
	return map_get(&t->cells, key);
}

const char *table_receipt(const struct table *t, const char *uid, const char *key)
{
	const struct receipt *receipt = find_receipt(map_get(&t->receipts, uid), key);
	return receipt ? receipt->name : NULL;
}

/* The file. */

static int replay(struct table *t, const struct buf *text, struct err *e)
{
	const char *at = buf_str(text), *end = at + text->len;
	for (size_t number = 1; number == 1 || at < end; number++) {
		const char *newline = memchr(at, '\n', (size_t)(end - at));
		auto_json json *line = newline ? json_parse(at, (size_t)(newline - at), e) : NULL;
		if (number == 1 && json_int(line, "version", 0) > TABLE_VERSION)
			return err_msg(e, -EPROTO, "%s: written by a later release of podvisor", t->path);
		if (number == 1 && newline && json_int(line, "version", 0) == TABLE_VERSION)
			t->serial = json_int(line, "serial", 0);
		else if (number > 1 && newline && json_str(line, "key"))
			apply(t, line);
		else if (number > 1 && (!newline || newline + 1 == end))
			return 0;
		else
			return err_msg(e, -EINVAL, "%s: line %zu is damaged", t->path, number);
		at = newline + 1;
	}
	t->file_size = text->len;
	t->may_append = true;
	return 0;
}

int table_load(struct table *t, struct err *e)
{
	auto_buf struct buf text = { 0 };
	int r = file_read(AT_FDCWD, t->path, FILE_MAX, &text, e);
	if (r < 0)
		return r == -ENOENT ? 0 : r;
	r = replay(t, &text, e);
	if (r < 0)
		table_clear(t);
	return r;
}

static json *line_new(const char *key, const char *uid, const char *name)
{
	json *line = json_new_object();
	json_put_str(line, "key", key);
	json_put_str(line, "by", uid);
	json_put_str(line, "name", name);
	return line;
}

static void print_all(struct table *t, struct buf *text)
{
	buf_printf(text, "{\"version\":%d,\"serial\":%lld}\n", TABLE_VERSION, (long long)t->serial);
	map_each(&t->cells, const struct table_cell, cell) {
		auto_json json *key = json_new_str(cell->key);
		buf_printf(text, "{\"key\":%s,\"serial\":%lld,\"value\":%s}\n", json_text(key),
			   (long long)cell->version, cell->value);
	}
	map_each(&t->receipts, struct receipts, r) {
		if (!t->is_alive(t->arg, r->uid)) {
			receipts_free(map_take(&t->receipts, r->uid));
			continue;
		}
		for (size_t i = 0; i < r->count; i++) {
			auto_json json *line = line_new(r->all[i].key, r->uid, r->all[i].name);
			buf_printf(text, "%s\n", json_text(line));
		}
	}
}

static int write_anew(struct table *t, struct err *e)
{
	auto_free char *path = xstrdup(t->path);
	auto_buf struct buf text = { 0 };
	print_all(t, &text);
	t->may_append = false;
	if (file_make_dirs(AT_FDCWD, dirname(path), 0700, e) < 0 ||
	    file_write(AT_FDCWD, t->path, text.data, text.len, 0600, FILE_DURABLE, e) < 0)
		return -EIO;
	t->file_size = t->fresh_size = text.len;
	t->may_append = true;
	return 0;
}

static int append(struct table *t, json *line, struct err *e)
{
	if ((!t->may_append || t->file_size > 2 * t->fresh_size + SLACK) && write_anew(t, e) < 0)
		return -EIO;
	auto_free char *text = xasprintf("%s\n", json_text(line));
	auto_close int fd = open(t->path, O_WRONLY | O_APPEND | O_CLOEXEC);
	int r = fd < 0 ? -errno : file_write_all(fd, text, strlen(text));
	if (r == 0 && fdatasync(fd) < 0)
		r = -errno;
	t->file_size += strlen(text);
	t->may_append = r == 0; /* a part of the line may be there */
	if (r < 0)
		err_set(e, r, "write %s", t->path);
	return r < 0 ? -EIO : 0;
}

static int check_room(const struct table *t, const char *key, json *value, struct err *e)
{
	const struct table_cell *cell = table_get(t, key);
	const char *text = value ? json_text(value) : NULL;
	if (text && strlen(text) > SHARED_VALUE_MAX)
		return err_msg(e, -E2BIG, "the value takes more than %d KiB", SHARED_VALUE_MAX >> 10);
	if (text && !cell && map_count(&t->cells) >= SHARED_KEYS_MAX)
		return err_msg(e, -ENOSPC, "the table is full, with %d keys", SHARED_KEYS_MAX);
	if (t->bytes - size_of(key, cell ? cell->value : NULL) + size_of(key, text) > SHARED_BYTES_MAX)
		return err_msg(e, -ENOSPC, "the table is full, with %d MiB", SHARED_BYTES_MAX >> 20);
	return 0;
}

int table_swap(struct table *t, const char *uid, const char *key, json *swap, struct err *e)
{
	const char *name = json_str(swap, "name");
	const struct table_cell *cell = table_get(t, key);
	if (!shared_is_word(key, SHARED_KEY_MAX) || !shared_is_word(name, SHARED_NAME_MAX))
		return err_msg(e, -EINVAL, "the key or the change's name is not valid");
	if (text_equal(table_receipt(t, uid, key), name))
		return 0;
	if (json_int(swap, "version", -1) != (cell ? cell->version : 0))
		return err_msg(e, -EAGAIN, "it has changed meanwhile");
	int r = check_room(t, key, json_key(swap, "value"), e);
	if (r < 0)
		return r;
	auto_json json *line = line_new(key, uid, name);
	json_put_int(line, "serial", t->serial + 1);
	json_share(line, "value", json_key(swap, "value"));
	r = append(t, line, e);
	if (r == 0)
		apply(t, line);
	return r;
}
