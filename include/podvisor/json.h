/*
 * json.h - json-c without the ceremony
 *
 * Readers take a path of keys joined by dots ("" is the value itself) and
 * forgive: NULL, a missing key and a wrong type all read as absent. What they
 * return is borrowed. Writers take one plain key, and take over the value.
 */
#pragma once

#include <json-c/json_object.h>
#include <json-c/linkhash.h>
#include <stdbool.h>
#include <stdint.h>

#include <podvisor/err.h>

typedef struct json_object json;

/* Custom resources may nest deeply, and managedFields doubles it. */
#define JSON_MAX_DEPTH 512

#define auto_json __attribute__((cleanup(json_release)))
void json_release(json **value);

/* Drop what *slot holds and take over value. */
void json_replace(json **slot, json *value);

/* Exactly one JSON value other than null. Returns a new reference, or NULL with the cause in e. */
json *json_parse(const char *text, size_t len, struct err *e);

/* Compact text, which lives in the value until that is changed, printed again or freed. */
const char *json_text(json *value);

/* A deep copy. */
json *json_copy(json *value);

json *json_at(json *value, const char *path);
/* One key, which may hold dots. */
json *json_key(json *value, const char *key);
/* NULL if absent. */
const char *json_str(json *value, const char *path);
/* The fallback if absent or empty. */
const char *json_str_or(json *value, const char *path, const char *fallback);
/* All of a string, NULs included, with its length; absent is empty. json_str() ends at the first NUL. */
const char *json_bytes(json *value, const char *path, size_t *len) NEVER_NULL;
bool json_str_is(json *value, const char *path, const char *expected);
int64_t json_int(json *value, const char *path, int64_t fallback);
bool json_flag(json *value, const char *path, bool fallback);

/* The number of items in an array or keys in an object, else 0. */
size_t json_count(json *value);
/* NULL beyond the end, or if this is no array. */
json *json_item(json *array, size_t index);
/* The strings of an array, borrowed, and then NULL. The list is for the caller to free. */
const char **json_argv(json *array);
/* The first item of an array whose string at path is `expected`. */
json *json_find(json *array, const char *path, const char *expected);

/* Visit the items of an array as `json *item`; anything else has none. */
#define json_each(array, item)                                                                               \
	for (struct json_cursor item##_at = { .of = (array) }; item##_at.of; item##_at.of = NULL)            \
		for (json * item; json_next_item(&item##_at, &item);) /* NOLINT(bugprone-macro-parentheses)  \
								       */

/* Visit an object as `entry.key` and `entry.value`. The body may remove that key. */
#define json_each_key(object, entry)                                                                         \
	for (struct json_entry entry = json_entries(object); json_next_entry(&(entry));)

json *json_new_object(void);
json *json_new_array(void);
/* Bytes that are not UTF-8 become U+FFFD. */
json *json_new_str(const char *text);
json *json_new_bytes(const char *data, size_t len);

/* Each returns the value, borrowed. A NULL value is JSON's null. */
json *json_put(json *object, const char *key, json *value);
json *json_push(json *array, json *value);
/* The object or array under key, made if absent. */
json *json_put_object(json *object, const char *key);
json *json_put_array(json *object, const char *key);

/* These two leave the key out if text or value is NULL. json_share() adds a reference. */
void json_put_str(json *object, const char *key, const char *text);
void json_share(json *object, const char *key, json *value);

/* These always put the key: null stands for NULL, and for 0. */
void json_put_str_or_null(json *object, const char *key, const char *text);
void json_put_int_or_null(json *object, const char *key, int64_t number);

void json_put_format(json *object, const char *key, const char *format, ...) PRINTF(3, 4);
void json_put_int(json *object, const char *key, int64_t number);
void json_put_bool(json *object, const char *key, bool truth);
void json_put_time(json *object, const char *key, int64_t wall_s); /* as a Kubernetes Time */
/* The whole seconds since a moment on clock_ms(); null if that is 0. */
void json_put_age(json *object, const char *key, int64_t since_ms);
void json_push_str(json *array, const char *text);

struct json_cursor {
	json *of;
	size_t index;
};
bool json_next_item(struct json_cursor *cursor, json **item);

struct json_entry {
	const char *key;
	json *value;
	struct lh_entry *next;
};
struct json_entry json_entries(json *object);
bool json_next_entry(struct json_entry *entry);
