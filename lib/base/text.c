#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>

#define ALPHANUMERIC "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789"

bool text_equal(const char *a, const char *b)
{
	return a && b ? strcmp(a, b) == 0 : a == b;
}

bool text_starts(const char *text, const char *prefix)
{
	return text && strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_ends(const char *text, const char *suffix)
{
	return text && strlen(text) >= strlen(suffix) &&
	       text_equal(text + strlen(text) - strlen(suffix), suffix);
}

bool text_is_one_of(const char *text, const char *const *words)
{
	while (*words && !text_equal(text, *words))
		words++;
	return *words;
}

bool text_consists_of(const char *text, const char *allowed)
{
	return text && *text && !text[strspn(text, allowed)];
}

bool text_is_one_word(const char *text)
{
	while (isgraph((unsigned char)*text))
		text++;
	return !*text;
}

char *text_trimmed(const char *text)
{
	while (isspace((unsigned char)*text))
		text++;
	size_t len = strlen(text);
	while (len && isspace((unsigned char)text[len - 1]))
		len--;
	return xstrndup(text, len);
}

char *text_lower(const char *text)
{
	char *lower = xstrdup(text);
	for (char *at = lower; *at; at++)
		*at = (char)tolower((unsigned char)*at);
	return lower;
}

int text_to_int(const char *text, int64_t *out)
{
	if (!text || !isdigit((unsigned char)text[*text == '-']))
		return -EINVAL;
	char *end;
	errno = 0;
	int64_t value = strtoll(text, &end, 10);
	if (*end)
		return -EINVAL;
	if (errno)
		return -ERANGE;
	*out = value;
	return 0;
}

bool text_is_name(const char *text)
{
	size_t len = text ? strspn(text, ALPHANUMERIC "._-") : 0;
	return len >= 1 && len <= 253 && !text[len] && *text != '.' && *text != '-';
}

void text_url_escape(struct buf *out, const char *text)
{
	for (;;) {
		size_t plain = strspn(text, ALPHANUMERIC "-._~");
		buf_add(out, text, plain);
		if (!text[plain])
			return;
		buf_printf(out, "%%%02X", (unsigned char)text[plain]);
		text += plain + 1;
	}
}

void text_url_parameter(struct buf *url, const char *name, const char *value)
{
	buf_printf(url, "%c%s=", strchr(buf_str(url), '?') ? '&' : '?', name);
	text_url_escape(url, value);
}

/* The length of the UTF-8 character at data, or 0 if there is none. */
static size_t character_at(const char *data, size_t len, uint32_t *point)
{
	static const uint32_t least[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *byte = (const unsigned char *)data;
	size_t size = *byte < 0x80 ? 1 : *byte < 0xc0 ? 0 : *byte < 0xe0 ? 2 : *byte < 0xf0 ? 3 : 4;
	if (!size || size > len || *byte >= 0xf8)
		return 0;
	*point = size == 1 ? *byte : *byte & (0x7fu >> size);
	for (size_t i = 1; i < size; i++) {
		if ((byte[i] & 0xc0) != 0x80)
			return 0;
		*point = *point << 6 | (byte[i] & 0x3f);
	}
	bool surrogate = *point >= 0xd800 && *point <= 0xdfff;
	return *point < least[size] || *point > 0x10ffff || surrogate ? 0 : size;
}

void text_utf8_clean(struct buf *out, const char *data, size_t len)
{
	for (size_t at = 0; at < len; at++) {
		uint32_t point;
		size_t start = at, size;
		while (at < len && (size = character_at(data + at, len - at, &point)))
			at += size;
		buf_add(out, data + start, at - start);
		if (at < len)
			buf_puts(out, "\xef\xbf\xbd");
	}
}

void text_printable(struct buf *out, const char *text)
{
	for (size_t at = 0, len = strlen(text); at < len;) {
		uint32_t point;
		size_t size = character_at(text + at, len - at, &point);
		if (size && point >= 0x20 && (point < 0x7f || point >= 0xa0)) {
			buf_add(out, text + at, size);
			at += size;
		} else {
			buf_printf(out, "\\x%02x", (unsigned char)text[at++]);
		}
	}
}

static const char alphabet[] = ALPHANUMERIC "+/";

void text_base64_encode(struct buf *out, const void *data, size_t len)
{
	const unsigned char *bytes = data;
	for (size_t at = 0; at < len; at += 3) {
		uint32_t bits = 0;
		for (size_t i = 0; i < 3; i++)
			bits = bits << 8 | (at + i < len ? bytes[at + i] : 0);
		char group[4];
		for (size_t i = 0; i < 4; i++)
			group[i] = at + i <= len ? alphabet[bits >> (18 - 6 * i) & 63] : '=';
		buf_add(out, group, sizeof(group));
	}
}

int text_base64_decode(struct buf *out, const char *text)
{
	uint32_t bits = 0;
	int held = 0;
	for (; *text && *text != '='; text++) {
		if (isspace((unsigned char)*text))
			continue;
		const char *digit = strchr(alphabet, *text);
		if (!digit)
			return -EINVAL;
		bits = (bits & 0xff) << 6 | (uint32_t)(digit - alphabet);
		held += 6;
		if (held >= 8) {
			held -= 8;
			buf_add(out, &(unsigned char){ (unsigned char)(bits >> held) }, 1);
		}
	}
	return held == 6 || text[strspn(text, "= \t\r\n")] ? -EINVAL : 0;
}

uint64_t text_hash(uint64_t hash, const char *text)
{
	do
		hash = (hash ^ (unsigned char)*text) * UINT64_C(1099511628211);
	while (*text++);
	return hash;
}

void text_random_hex(char *out, size_t digits)
{
	arc4random_buf(out, digits);
	for (size_t i = 0; i < digits; i++)
		out[i] = "0123456789abcdef"[out[i] & 15];
	out[digits] = '\0';
}
