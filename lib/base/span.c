#include "base/span.h"

#include <string.h>

#include "base/json.h"

#define STRING_MAX 1024

bool span_step(struct span_nesting *n, char byte)
{
	if (n->in_string) {
		n->in_string = n->escaped || byte != '"';
		n->escaped = !n->escaped && byte == '\\';
		return false;
	}
	n->in_string = byte == '"';
	n->depth += (byte == '{' || byte == '[') - (byte == '}' || byte == ']');
	return !n->in_string;
}

static struct span between(const char *from, const char *to)
{
	return (struct span){ from, (size_t)(to - from) };
}

static bool is_space(char byte)
{
	return byte == ' ' || byte == '\t' || byte == '\r' || byte == '\n';
}

struct span span_trim(struct span text)
{
	for (; text.len && is_space(*text.at); text.len--)
		text.at++;
	while (text.len && is_space(text.at[text.len - 1]))
		text.len--;
	return text;
}

bool span_is_object(struct span text)
{
	if (!text.len || *text.at != '{' || memchr(text.at, '\0', text.len))
		return false;
	struct span_nesting n = { 0 };
	for (size_t i = 0; i < text.len; i++)
		if (span_step(&n, text.at[i]) && !n.depth)
			return i + 1 == text.len && text.at[i] == '}';
	return false;
}

/* The punctuation after the key or value that starts at `at`, or else `end`. */
static const char *skip(const char *at, const char *end)
{
	struct span_nesting n = { 0 };
	for (; at < end; at++)
		if (span_step(&n, *at) && (n.depth < 0 || (!n.depth && (*at == ',' || *at == ':'))))
			break;
	return at;
}

static bool is_key(struct span text, const char *key)
{
	size_t len = strlen(key);
	return text.len == len + 2 && *text.at == '"' && memcmp(text.at + 1, key, len) == 0;
}

/* The punctuation before a member, within it and after it. The last may be the end of the text. */
struct member {
	const char *before, *colon, *after;
};

static bool find(struct span object, const char *key, struct member *m)
{
	if (!object.len || *object.at != '{')
		return false;
	const char *end = object.at + object.len;
	for (m->before = object.at;; m->before = m->after) {
		m->colon = skip(m->before + 1, end);
		if (m->colon == end || *m->colon != ':')
			return false;
		m->after = skip(m->colon + 1, end);
		if (is_key(span_trim(between(m->before + 1, m->colon)), key))
			return true;
		if (m->after == end || *m->after != ',')
			return false;
	}
}

struct span span_member(struct span object, const char *key)
{
	struct member m;
	return find(object, key, &m) ? span_trim(between(m.colon + 1, m.after)) : (struct span){ 0 };
}

struct span span_member_whole(struct span object, const char *key)
{
	struct member m;
	if (!find(object, key, &m))
		return (struct span){ 0 };
	if (*m.before == ',')
		return between(m.before, m.after);
	bool more = m.after < object.at + object.len && *m.after == ',';
	return between(m.before + 1, m.after + more);
}

char *span_string(struct span object, const char *key)
{
	struct span text = span_member(object, key);
	if (!text.len || text.len > STRING_MAX + 2 || *text.at != '"')
		return NULL;
	struct err e;
	auto_json json *value = json_parse(text.at, text.len, &e);
	return value ? xstrdup(json_str_or(value, "", "")) : NULL;
}
