#include "kube/yamlfile_text.h"

#include <stdlib.h>
#include <string.h>

#include "base/json.h"
#include "base/text.h"

#define UTF8_MARK "\xef\xbb\xbf"

static void add_character(struct buf *out, uint32_t point)
{
	static const unsigned char lead[] = { 0, 0xc0, 0xe0, 0xf0 };
	size_t extra = (point >= 0x80) + (point >= 0x800) + (point >= 0x10000);
	unsigned char bytes[4];
	for (size_t i = extra; i; i--, point >>= 6)
		bytes[i] = 0x80 | (point & 0x3f);
	bytes[0] = (unsigned char)(lead[extra] | point);
	buf_add(out, bytes, extra + 1);
}

/* The character that two UTF-16 units stand for together, or 0. */
static uint32_t join_surrogates(uint32_t high, uint32_t low)
{
	bool pair = (high & 0xfc00) == 0xd800 && (low & 0xfc00) == 0xdc00;
	return pair ? 0x10000 + ((high & 0x3ff) << 10 | (low & 0x3ff)) : 0;
}

static uint32_t unit_at(const unsigned char *bytes, bool big_endian)
{
	return (uint32_t)bytes[!big_endian] << 8 | bytes[big_endian];
}

/* Without a mark, the zero half of the first character gives UTF-16 away. */
static bool is_utf16(const unsigned char *bytes, size_t len, bool big_endian)
{
	uint32_t first = len >= 2 ? unit_at(bytes, big_endian) : 0;
	return first == 0xfeff || (first > 0 && first < 0x80);
}

/* A lone surrogate passes, for libyaml to refuse. */
static int from_utf16(struct buf *out, const unsigned char *bytes, size_t len, bool big_endian, struct err *e)
{
	for (size_t at = 0; at + 2 <= len; at += 2) {
		uint32_t unit = unit_at(bytes + at, big_endian);
		uint32_t pair =
			at + 4 <= len ? join_surrogates(unit, unit_at(bytes + at + 2, big_endian)) : 0;
		add_character(out, pair ? pair : unit);
		at += pair ? 2 : 0;
	}
	return len % 2 ? err_msg(e, -EINVAL, "the UTF-16 text ends within a character") : 0;
}

/* Lines of a block scalar start with a space, so this never touches a value. */
static const char *skip_line_lead(const char *line)
{
	line += text_starts(line, UTF8_MARK) ? strlen(UTF8_MARK) : 0;
	const char *content = line + strspn(line, " \t");
	return *line == '\t' && strchr("#\r\n", *content) ? content : line;
}

static void add_lines(struct buf *out, const char *text)
{
	while (*text) {
		text = skip_line_lead(text);
		size_t len = strcspn(text, "\r\n");
		buf_add(out, text, len);
		text += len;
		if (*text) {
			buf_puts(out, "\n");
			text += text_starts(text, "\r\n") ? 2 : 1;
		}
	}
}

static uint32_t escaped_unit(const char *text)
{
	if (!text_starts(text, "\\u") || strspn(text + 2, "0123456789abcdefABCDEF") < 4)
		return 0;
	const char digits[] = { text[2], text[3], text[4], text[5], '\0' };
	return (uint32_t)strtoul(digits, NULL, 16);
}

/* The length of a character at text that YAML forbids or takes for a line end, or 0. */
static size_t awkward_character(const char *text, uint32_t *point)
{
	const unsigned char *byte = (const unsigned char *)text;
	if (text_starts(text, "\u2028") || text_starts(text, "\u2029")) {
		*point = 0x2000 | (byte[2] & 0x3f);
		return 3;
	}
	bool high_control = *byte == 0xc2 && byte[1] >= 0x80 && byte[1] < 0xa0;
	*point = byte[high_control];
	return high_control ? 2 : *byte == 0x7f;
}

/* Append what stands at text, and return how many bytes of it that was. */
static size_t respell_one(struct buf *out, const char *text, bool quoted)
{
	uint32_t high = escaped_unit(text), point = high ? join_surrogates(high, escaped_unit(text + 6)) : 0;
	if (point) { /* YAML has no surrogate pairs */
		add_character(out, point);
		return 12;
	}
	size_t len = awkward_character(text, &point);
	if (len) {
		buf_printf(out, "\\u%04x", point);
		return len;
	}
	len = *text == '\\' && text[1] ? 2 : 1;
	buf_add(out, *text == '\t' && !quoted ? " " : text, len);
	return len;
}

static void respell_json(struct buf *text, const char *before)
{
	bool quoted = false;
	for (const char *at = before; *at; at += respell_one(text, at, quoted))
		quoted ^= *at == '"';
}

static bool is_json(const struct buf *text)
{
	struct err e;
	auto_json json *value = json_parse(text->data, text->len, &e);
	return value;
}

/* No string of JSON spans lines, so such a line is never content. */
static void blank_comment_lines(struct buf *out, const char *text)
{
	for (size_t len; *text; text += len + !!text[len]) {
		const char *content = text + strspn(text, " \t");
		bool is_comment = *content == '#' || text_starts(content, "//") || text_starts(text, "---\n");
		len = strcspn(text, "\n");
		buf_add(out, text, is_comment ? 0 : len);
		buf_add(out, "\n", !!text[len]);
	}
}

static void respell_if_json(struct buf *text)
{
	auto_buf struct buf bare = { 0 };
	blank_comment_lines(&bare, buf_str(text));
	const char *start = buf_str(&bare) + strspn(buf_str(&bare), " \t\n");
	if (!*start || !strchr("{[\"", *start) || !is_json(&bare))
		return;
	buf_free(text);
	respell_json(text, buf_str(&bare));
}

int yamlfile_text(struct buf *out, const char *data, size_t len, struct err *e)
{
	const unsigned char *bytes = (const unsigned char *)data;
	auto_buf struct buf utf8 = { 0 };
	bool big_endian = is_utf16(bytes, len, true);
	int r = 0;
	if (big_endian || is_utf16(bytes, len, false))
		r = from_utf16(&utf8, bytes, len, big_endian, e);
	else
		buf_add(&utf8, data, len);

	add_lines(out, buf_str(&utf8));
	if (r == 0 && strlen(buf_str(&utf8)) < utf8.len)
		return err_msg(e, -EINVAL, "a NUL byte: this is not text in UTF-8 or UTF-16");
	if (r == 0)
		respell_if_json(out);
	return r;
}
