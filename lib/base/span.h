/*
 * span.h - finding things in JSON text without building a tree
 *
 * Only strings and brackets are understood. That costs neither memory nor
 * stack, however large or deep the text, and works on text that was cut short.
 * Keys are compared as written, without undoing escapes.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* Borrowed bytes. `at` is NULL for something absent. */
struct span {
	const char *at;
	size_t len;
};

/* Where a reader of JSON text stands. Start with a zeroed one. */
struct span_nesting {
	long depth;
	bool in_string, escaped;
};

/* Pass one byte. Returns false if it is part of a string. */
bool span_step(struct span_nesting *n, char byte);

/* Without the white space at both ends. */
struct span span_trim(struct span text);

/* Whether this is one object, closed at its last byte and with no NUL in it. */
bool span_is_object(struct span text);

/* The value of a key in an object. If the text ends first, as much of the value as there is. */
struct span span_member(struct span object, const char *key);

/* The key and its value with one comma: what to leave out for the object to lack that key. */
struct span span_member_whole(struct span object, const char *key);

/* A key's value if it is a string of at most 1 KiB, for the caller to free; or NULL. */
char *span_string(struct span object, const char *key);
