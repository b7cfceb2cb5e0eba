/*
 * text.h - keeping text as text: comparing, checking, escaping and decoding it
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"

/* NULL equals only NULL, and has no prefix or suffix. */
bool text_equal(const char *a, const char *b);
bool text_starts(const char *text, const char *prefix);
bool text_ends(const char *text, const char *suffix);

/* `words` ends with NULL. */
bool text_is_one_of(const char *text, const char *const *words);

/* Not NULL, not empty, and only of these characters. */
bool text_consists_of(const char *text, const char *allowed);

/* Nothing but visible ASCII, so that it cannot end a header line. May be empty. */
bool text_is_one_word(const char *text);

/* A copy without the white space at either end, for the caller to free. */
char *text_trimmed(const char *text);

/* A copy with ASCII letters in lower case, for the caller to free. */
char *text_lower(const char *text);

/* A whole decimal number, with an optional minus and nothing else. Returns 0, -EINVAL or -ERANGE. */
int text_to_int(const char *text, int64_t *out);

/* Fit to be one component of a path or URL: 1 to 253 of [A-Za-z0-9._-], not starting with "." or "-". */
bool text_is_name(const char *text);

/* Append text with every byte but RFC 3986's unreserved ones percent-encoded. */
void text_url_escape(struct buf *out, const char *text);

/* Append name=value, escaped, to a URL or path without a fragment. */
void text_url_parameter(struct buf *url, const char *name, const char *value);

/* Append bytes as valid UTF-8: each byte that is not part of a character becomes U+FFFD. */
void text_utf8_clean(struct buf *out, const char *data, size_t len);

/* Append text for one line of a terminal: control characters and stray bytes become \xNN. */
void text_printable(struct buf *out, const char *text);

/* Append bytes in base64, padded and on one line. */
void text_base64_encode(struct buf *out, const void *data, size_t len);

/* Append the decoding of padded or unpadded base64; white space is skipped. Returns 0 or -EINVAL. */
int text_base64_decode(struct buf *out, const char *text);

/* FNV-1a of text and its NUL, going on from TEXT_HASH_START or from an earlier result. Not for secrets. */
#define TEXT_HASH_START UINT64_C(14695981039346656037)
uint64_t text_hash(uint64_t hash, const char *text);

/* Fill out with `digits` random hexadecimal digits and a NUL. */
void text_random_hex(char *out, size_t digits);
