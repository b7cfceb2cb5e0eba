#include "base/json.h"

#include <json-c/json_tokener.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "podvisor/clock.h"

#define FILE_MAX (16 << 20)

static json *made(json *value)
{
	if (!value)
		abort();
	return value;
}

void json_release(json **value)
{
	json_object_put(TAKE(*value));
}

void json_replace(json **slot, json *value)
{
	json_object_put(*slot);
	*slot = value;
}

json *json_parse(const char *text, size_t len, struct err *e)
{
	struct json_tokener *parser = len < INT_MAX ? json_tokener_new_ex(JSON_MAX_DEPTH) : NULL;
	if (!parser) {
		err_msg(e, -ENOMEM, "JSON of %zu bytes is too large", len);
		return NULL;
	}
	json_tokener_set_flags(parser, JSON_TOKENER_STRICT);
	auto_json json *value = json_tokener_parse_ex(parser, text ? text : "", (int)len);
	size_t end = json_tokener_get_parse_end(parser);
	/* A number or a word ends only at the byte after it. */
	if (json_tokener_get_error(parser) == json_tokener_continue)
		value = json_tokener_parse_ex(parser, "", 1);
	enum json_tokener_error error = json_tokener_get_error(parser);
	json_tokener_free(parser);
	if (value && end == len)
		return TAKE(value);
	err_msg(e, -EINVAL, "invalid JSON at byte %zu: %s", end,
		error != json_tokener_success ? json_tokener_error_desc(error) : "one value expected");
	return NULL;
}

const char *json_text(json *value)
{
	return json_object_to_json_string_ext(value, JSON_C_TO_STRING_PLAIN | JSON_C_TO_STRING_NOSLASHESCAPE);
}

json *json_copy(json *value)
{
	json *copy = NULL;
	if (value && json_object_deep_copy(value, &copy, NULL) < 0)
		abort();
	return copy;
}

json *json_read_fd(int fd, size_t max, struct err *e)
{
	auto_buf struct buf text = { 0 };
	int r = lseek(fd, 0, SEEK_SET) < 0 && errno != ESPIPE ? -errno : file_read_fd(fd, max, &text);
	if (r == 0)
		return json_parse(text.data, text.len, e);
	err_set(e, r, "read JSON");
	return NULL;
}

int json_load(int dirfd, const char *path, json **out, struct err *e)
{
	auto_buf struct buf text = { 0 };
	int r = file_read(dirfd, path, FILE_MAX, &text, e);
	if (r < 0)
		return r;
	auto_json json *value = json_parse(text.data, text.len, e);
	if (!value)
		return err_wrap(e, -EINVAL, "%s", path);
	if (!json_object_is_type(value, json_type_object))
		return err_msg(e, -EINVAL, "%s: not a JSON object", path);
	*out = TAKE(value);
	return 0;
}

int json_save(int dirfd, const char *path, json *value, enum file_manner manner, struct err *e)
{
	const char *text = json_text(value);
	return file_write(dirfd, path, text, strlen(text), 0600, manner, e);
}

json *json_key(json *value, const char *key)
{
	json *found = NULL;
	return key && json_object_object_get_ex(value, key, &found) ? found : NULL;
}

json *json_at(json *value, const char *path)
{
	while (value && *path) {
		char key[128];
		size_t len = strcspn(path, ".");
		if (len >= sizeof(key))
			return NULL;
		memcpy(key, path, len);
		key[len] = '\0';
		value = json_key(value, key);
		path += len + (path[len] == '.');
	}
	return value;
}

static json *typed_at(json *value, const char *path, enum json_type type)
{
	json *found = json_at(value, path);
	return json_object_is_type(found, type) ? found : NULL;
}

const char *json_str(json *value, const char *path)
{
	return json_object_get_string(typed_at(value, path, json_type_string));
}

const char *json_str_or(json *value, const char *path, const char *fallback)
{
	const char *text = json_str(value, path);
	return text && *text ? text : fallback;
}

const char *json_bytes(json *value, const char *path, size_t *len)
{
	json *found = typed_at(value, path, json_type_string);
	*len = found ? (size_t)json_object_get_string_len(found) : 0;
	return found ? json_object_get_string(found) : "";
}

bool json_str_is(json *value, const char *path, const char *expected)
{
	return expected && text_equal(json_str(value, path), expected);
}

int64_t json_int(json *value, const char *path, int64_t fallback)
{
	json *found = typed_at(value, path, json_type_int);
	return found ? json_object_get_int64(found) : fallback;
}

bool json_flag(json *value, const char *path, bool fallback)
{
	json *found = typed_at(value, path, json_type_boolean);
	return found ? json_object_get_boolean(found) : fallback;
}

size_t json_count(json *value)
{
	if (json_object_is_type(value, json_type_object))
		return (size_t)json_object_object_length(value);
	return json_object_is_type(value, json_type_array) ? json_object_array_length(value) : 0;
}

json *json_item(json *array, size_t index)
{
	return json_object_is_type(array, json_type_array) ? json_object_array_get_idx(array, index) : NULL;
}

const char **json_argv(json *array)
{
	const char **argv = xcalloc(json_count(array) + 1, sizeof(*argv));
	for (size_t i = 0; i < json_count(array); i++)
		argv[i] = json_str(json_item(array, i), "");
	return argv;
}

json *json_find(json *array, const char *path, const char *expected)
{
	json_each(array, item)
		if (json_str_is(item, path, expected))
			return item;
	return NULL;
}

bool json_next_item(struct json_cursor *cursor, json **item)
{
	if (!json_object_is_type(cursor->of, json_type_array) || cursor->index >= json_count(cursor->of))
		return false;
	*item = json_item(cursor->of, cursor->index++);
	return true;
}

struct json_entry json_entries(json *object)
{
	struct lh_table *table = json_object_get_object(object);
	return (struct json_entry){ .next = table ? lh_table_head(table) : NULL };
}

bool json_next_entry(struct json_entry *entry)
{
	const struct lh_entry *at = entry->next;
	if (at)
		*entry = (struct json_entry){ lh_entry_k(at), lh_entry_v(at), lh_entry_next(at) };
	return at;
}

json *json_new_object(void)
{
	return made(json_object_new_object());
}

json *json_new_array(void)
{
	return made(json_object_new_array_ext(2));
}

json *json_new_bytes(const char *data, size_t len)
{
	auto_buf struct buf clean = { 0 };
	text_utf8_clean(&clean, data, len);
	return made(json_object_new_string_len(buf_str(&clean), (int)clean.len));
}

json *json_new_str(const char *text)
{
	return json_new_bytes(text, strlen(text));
}

json *json_put(json *object, const char *key, json *value)
{
	if (json_object_object_add(object, key, value) < 0)
		abort();
	return value;
}

json *json_push(json *array, json *value)
{
	if (json_object_array_add(array, value) < 0)
		abort();
	return value;
}

json *json_put_object(json *object, const char *key)
{
	json *found = json_key(object, key);
	return json_object_is_type(found, json_type_object) ? found
							    : json_put(object, key, json_new_object());
}

json *json_put_array(json *object, const char *key)
{
	json *found = json_key(object, key);
	return json_object_is_type(found, json_type_array) ? found : json_put(object, key, json_new_array());
}

void json_put_str(json *object, const char *key, const char *text)
{
	if (text)
		json_put(object, key, json_new_str(text));
}

void json_share(json *object, const char *key, json *value)
{
	if (value)
		json_put(object, key, json_object_get(value));
}

void json_put_format(json *object, const char *key, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	json_put_str(object, key, text);
}

void json_put_int(json *object, const char *key, int64_t number)
{
	json_put(object, key, made(json_object_new_int64(number)));
}

void json_put_bool(json *object, const char *key, bool truth)
{
	json_put(object, key, made(json_object_new_boolean(truth)));
}

void json_put_time(json *object, const char *key, int64_t wall_s)
{
	json_put_str(object, key, clock_format(wall_s * NS_PER_SECOND, 0).text);
}

void json_put_str_or_null(json *object, const char *key, const char *text)
{
	json_put(object, key, text ? json_new_str(text) : NULL);
}

void json_put_int_or_null(json *object, const char *key, int64_t number)
{
	json_put(object, key, number ? json_object_new_int64(number) : NULL);
}

void json_put_age(json *object, const char *key, int64_t since_ms)
{
	json_put(object, key, since_ms ? json_object_new_int64((clock_ms() - since_ms) / 1000) : NULL);
}

void json_push_str(json *array, const char *text)
{
	json_push(array, json_new_str(text));
}
