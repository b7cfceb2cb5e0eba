#include "kube/json_patch.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

#include "base/buf.h"

/* Each operation repeats its path, so what lies at a longer one is replaced whole. */
#define PATH_LONG 512

struct walk {
	json *patch;
	struct buf path;
};

static void compare(struct walk *w, json *from, json *to);

static json *note(struct walk *w, const char *op)
{
	json *operation = json_push(w->patch, json_new_object());
	json_put_str(operation, "op", op);
	json_put_str(operation, "path", buf_str(&w->path));
	return operation;
}

static void note_value(struct walk *w, const char *op, json *value)
{
	json_put(note(w, op), "value", json_object_get(value));
}

/* Each of these makes the path that of a member of what its first `len` bytes name. */

static void point_at_key(struct walk *w, size_t len, const char *key)
{
	w->path.len = len;
	buf_puts(&w->path, "/");
	for (; *key; key++) {
		if (*key == '~' || *key == '/')
			buf_puts(&w->path, *key == '~' ? "~0" : "~1");
		else
			buf_add(&w->path, key, 1);
	}
}

static void point_at_item(struct walk *w, size_t len, size_t index)
{
	w->path.len = len;
	buf_printf(&w->path, "/%zu", index);
}

static void compare_objects(struct walk *w, json *from, json *to)
{
	size_t len = w->path.len;
	json_each_key(from, entry) {
		json *value = NULL;
		point_at_key(w, len, entry.key);
		if (json_object_object_get_ex(to, entry.key, &value))
			compare(w, entry.value, value);
		else
			note(w, "remove");
	}
	json_each_key(to, entry) {
		if (json_object_object_get_ex(from, entry.key, NULL))
			continue;
		point_at_key(w, len, entry.key);
		note_value(w, "add", entry.value);
	}
}

static void compare_items(struct walk *w, json *from, json *to)
{
	size_t len = w->path.len;
	for (size_t i = 0; i < json_count(from); i++) {
		point_at_item(w, len, i);
		compare(w, json_item(from, i), json_item(to, i));
	}
}

/* It does not look into the items that differ, which would compare them again at each level. */
static void splice(struct walk *w, json *from, json *to)
{
	size_t len = w->path.len, start = 0, from_end = json_count(from), to_end = json_count(to);
	while (start < MIN(from_end, to_end) &&
	       json_object_equal(json_item(from, start), json_item(to, start)))
		start++;
	while (start < MIN(from_end, to_end) &&
	       json_object_equal(json_item(from, from_end - 1), json_item(to, to_end - 1))) {
		from_end--;
		to_end--;
	}
	while (from_end > to_end) {
		point_at_item(w, len, --from_end);
		note(w, "remove");
	}
	for (size_t i = start; i < to_end; i++) {
		point_at_item(w, len, i);
		note_value(w, i < from_end ? "replace" : "add", json_item(to, i));
	}
}

static void compare(struct walk *w, json *from, json *to)
{
	enum json_type type = json_object_get_type(from);
	bool looks_inside = json_object_is_type(to, type) && w->path.len < PATH_LONG;
	if (looks_inside && type == json_type_object)
		compare_objects(w, from, to);
	else if (looks_inside && type == json_type_array)
		(json_count(from) == json_count(to) ? compare_items : splice)(w, from, to);
	else if (!json_object_equal(from, to))
		note_value(w, "replace", to);
}

json *json_patch_between(json *from, json *to)
{
	struct walk w = { .patch = json_new_array() };
	compare(&w, from, to);
	buf_free(&w.path);
	return w.patch;
}

/* Large integers. */

/* Where the string, number or single character that starts at `at` ends. */
static size_t end_of_token(const char *text, size_t len, size_t at)
{
	if (text[at] == '"') {
		for (at++; at < len && text[at] != '"'; at++)
			at += text[at] == '\\';
		return MIN(at + 1, len);
	}
	if (text[at] != '-' && !isdigit((unsigned char)text[at]))
		return at + 1;
	while (at < len && text[at] && strchr("0123456789+-.eE", text[at]))
		at++;
	return at;
}

static bool overflows(const char *token, size_t len)
{
	if (len < sizeof("9223372036854775808") - 1 || *token == '"')
		return false;
	auto_free char *number = xstrndup(token, len);
	errno = 0;
	(void)strtoll(number, NULL, 10);
	return errno == ERANGE && !strpbrk(number, ".eE");
}

/* json-c clamps an integer, but keeps the text of a number that has an exponent. */
json *json_patch_parse(const char *text, size_t len, struct err *e)
{
	auto_buf struct buf widened = { 0 };
	size_t copied = 0;
	for (size_t at = 0, end; at < len; at = end) {
		end = end_of_token(text, len, at);
		if (!overflows(text + at, end - at))
			continue;
		buf_add(&widened, text + copied, end - copied);
		buf_puts(&widened, "e0");
		copied = end;
	}
	if (!copied)
		return json_parse(text, len, e);
	buf_add(&widened, text + copied, len - copied);
	return json_parse(widened.data, widened.len, e);
}
