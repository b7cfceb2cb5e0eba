#include "kube/selector.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kube/names.h"

#define SPACE " \t\r\n"
#define PUNCTUATION "=!(),<>"

struct requirement {
	enum test { TEST_PRESENT, TEST_ABSENT, TEST_IN, TEST_NOT_IN, TEST_ABOVE, TEST_BELOW } test;
	char *key;
	char **values; /* sorted, and each once */
	size_t count;
	int64_t bound;
	char *text;
};

struct selector {
	struct requirement *all; /* sorted by text */
	size_t count;
};

/* Reading. Each function starts and stops at something other than white space. */

static bool take(const char **at, const char *mark)
{
	if (!text_starts(*at, mark))
		return false;
	*at += strlen(mark);
	*at += strspn(*at, SPACE);
	return true;
}

/* It may be empty. */
static char *take_word(const char **at)
{
	char *word = xstrndup(*at, strcspn(*at, SPACE PUNCTUATION));
	take(at, word);
	return word;
}

static bool take_keyword(const char **at, const char *keyword)
{
	return strcspn(*at, SPACE PUNCTUATION) == strlen(keyword) && take(at, keyword);
}

static int expected(const char *what, const char *at, struct err *e)
{
	return *at ? err_msg(e, -EINVAL, "expected %s at \"%.40s\"", what, at)
		   : err_msg(e, -EINVAL, "expected %s at the end", what);
}

static int take_value(const char **at, struct requirement *r, struct err *e)
{
	auto_free char *value = take_word(at);
	if (names_check_label(r->key, value, e) < 0)
		return -EINVAL;
	size_t place = 0;
	while (place < r->count && strcmp(r->values[place], value) < 0)
		place++;
	if (place < r->count && text_equal(r->values[place], value))
		return 0;
	r->values = xrealloc(r->values, r->count + 1, sizeof(*r->values));
	memmove(r->values + place + 1, r->values + place, (r->count++ - place) * sizeof(*r->values));
	r->values[place] = TAKE(value);
	return 0;
}

static int take_set(const char **at, struct requirement *r, struct err *e)
{
	if (!take(at, "("))
		return expected("\"(\"", *at, e);
	do
		if (take_value(at, r, e) < 0)
			return -EINVAL;
	while (take(at, ","));
	return take(at, ")") ? 0 : expected("\",\" or \")\"", *at, e);
}

static int take_bound(const char **at, struct requirement *r, struct err *e)
{
	const char *start = *at;
	auto_free char *word = take_word(at);
	if (!text_consists_of(word, "0123456789") || text_to_int(word, &r->bound) < 0)
		return expected("a whole number of 0 or more", start, e);
	return 0;
}

static int take_requirement(const char **at, struct requirement *r, struct err *e)
{
	static const struct {
		const char *mark;
		bool (*take_mark)(const char **at, const char *mark);
		enum test test;
		int (*take_rest)(const char **at, struct requirement *r, struct err *e);
	} operators[] = {
		{ "==", take, TEST_IN, take_value },
		{ "=", take, TEST_IN, take_value },
		{ "!=", take, TEST_NOT_IN, take_value },
		{ ">", take, TEST_ABOVE, take_bound },
		{ "<", take, TEST_BELOW, take_bound },
		{ "in", take_keyword, TEST_IN, take_set },
		{ "notin", take_keyword, TEST_NOT_IN, take_set },
	};
	r->test = take(at, "!") ? TEST_ABSENT : TEST_PRESENT;
	r->key = take_word(at);
	if (!*r->key)
		return expected("a key", *at, e);
	if (names_check_label(r->key, "", e) < 0)
		return -EINVAL;
	if (r->test == TEST_ABSENT || !**at || **at == ',')
		return 0;
	for (size_t i = 0; i < COUNT(operators); i++) {
		r->test = operators[i].test;
		if (operators[i].take_mark(at, operators[i].mark))
			return operators[i].take_rest(at, r, e);
	}
	return expected("=, ==, !=, in, notin, < or >", *at, e);
}

static char *spell(const struct requirement *r)
{
	if (r->test == TEST_PRESENT || r->test == TEST_ABSENT)
		return xasprintf("%s%s", r->test == TEST_ABSENT ? "!" : "", r->key);
	if (r->test == TEST_ABOVE || r->test == TEST_BELOW)
		return xasprintf("%s%c%" PRId64, r->key, r->test == TEST_ABOVE ? '>' : '<', r->bound);
	if (r->count == 1)
		return xasprintf("%s%s%s", r->key, r->test == TEST_IN ? "=" : "!=", r->values[0]);
	struct buf text = { 0 };
	buf_printf(&text, "%s %s(", r->key, r->test == TEST_IN ? "in" : "notin");
	for (size_t i = 0; i < r->count; i++)
		buf_printf(&text, "%s%c", r->values[i], i + 1 < r->count ? ',' : ')');
	return buf_take(&text);
}

static int by_text(const void *a, const void *b)
{
	return strcmp(((const struct requirement *)a)->text, ((const struct requirement *)b)->text);
}

static int take_all(const char *at, struct selector *s, struct err *e)
{
	if (strlen(at) > SELECTOR_TEXT_MAX)
		return err_msg(e, -EINVAL, "longer than %d bytes", SELECTOR_TEXT_MAX);
	take(&at, "");
	if (!*at)
		return 0;
	do {
		s->all = xrealloc(s->all, s->count + 1, sizeof(*s->all));
		struct requirement *r = &s->all[s->count++];
		*r = (struct requirement){ 0 };
		if (take_requirement(&at, r, e) < 0)
			return -EINVAL;
		r->text = spell(r);
	} while (take(&at, ","));
	qsort(s->all, s->count, sizeof(*s->all), by_text);
	return *at ? expected("\",\"", at, e) : 0;
}

int selector_parse(const char *text, struct selector **out, struct err *e)
{
	struct selector *s = xcalloc(1, sizeof(*s));
	if (text && take_all(text, s, e) < 0) {
		selector_free(s);
		return err_wrap(e, -EINVAL, "label selector \"%.200s\"", text);
	}
	*out = s;
	return 0;
}

void selector_free(struct selector *s)
{
	if (!s)
		return;
	for (size_t i = 0; i < s->count; i++) {
		struct requirement *r = &s->all[i];
		while (r->count)
			free(r->values[--r->count]);
		free(r->values);
		free(r->key);
		free(r->text);
	}
	free(s->all);
	free(s);
}

static char *canonical_text(const struct selector *s)
{
	struct buf text = { 0 };
	for (size_t i = 0; i < s->count; i++)
		if (!i || !text_equal(s->all[i].text, s->all[i - 1].text))
			buf_printf(&text, "%s%s", i ? "," : "", s->all[i].text);
	return buf_take(&text);
}

int selector_normalize(const char *text, char **out, struct err *e)
{
	struct selector *s = NULL;
	int r = selector_parse(text, &s, e);
	if (r < 0)
		return r;
	*out = canonical_text(s);
	selector_free(s);
	return 0;
}

json *selector_requirements(const struct selector *s)
{
	static const char *const operators[] = {
		[TEST_PRESENT] = "Exists", [TEST_ABSENT] = "DoesNotExist",
		[TEST_IN] = "In",          [TEST_NOT_IN] = "NotIn",
		[TEST_ABOVE] = "Gt",       [TEST_BELOW] = "Lt",
	};
	json *all = json_new_array();
	for (size_t at = 0; at < s->count; at++) {
		const struct requirement *r = &s->all[at];
		json *one = json_push(all, json_new_object());
		json_put_str(one, "key", r->key);
		json_put_str(one, "operator", operators[r->test]);
		for (size_t i = 0; i < r->count; i++)
			json_push_str(json_put_array(one, "values"), r->values[i]);
		auto_free char *bound = xasprintf("%" PRId64, r->bound);
		if (r->test == TEST_ABOVE || r->test == TEST_BELOW)
			json_push_str(json_put_array(one, "values"), bound);
	}
	return all;
}

/* Matching. */

char *selector_labels(json *labels)
{
	struct buf text = { 0 };
	json_each_key(labels, label) {
		const char *value = json_str_or(label.value, "", "");
		if (!strpbrk(label.key, ",=") && !strpbrk(value, ",=")) /* no selector could name it */
			buf_printf(&text, "%s=%s,", label.key, value);
	}
	return buf_take(&text);
}

/* It ends at a comma. */
static const char *value_of(const char *labels, const char *key)
{
	size_t len = strlen(key);
	for (; *labels; labels += strcspn(labels, ",") + 1)
		if (strncmp(labels, key, len) == 0 && labels[len] == '=')
			return labels + len + 1;
	return NULL;
}

static bool is_among(const char *value, const struct requirement *r)
{
	size_t len = strcspn(value, ",");
	for (size_t i = 0; i < r->count; i++)
		if (strncmp(r->values[i], value, len) == 0 && !r->values[i][len])
			return true;
	return false;
}

static bool is_within(const char *value, const struct requirement *r)
{
	auto_free char *word = xstrndup(value, strcspn(value, ","));
	int64_t number = 0;
	return text_to_int(word, &number) == 0 &&
	       (r->test == TEST_ABOVE ? number > r->bound : number < r->bound);
}

static bool holds(const struct requirement *r, const char *value)
{
	if (!value)
		return r->test == TEST_ABSENT || r->test == TEST_NOT_IN;
	if (r->test == TEST_IN || r->test == TEST_NOT_IN)
		return is_among(value, r) == (r->test == TEST_IN);
	return r->test == TEST_PRESENT || (r->test != TEST_ABSENT && is_within(value, r));
}

bool selector_matches(const struct selector *s, const char *labels)
{
	for (size_t i = 0; i < s->count; i++)
		if (!holds(&s->all[i], value_of(labels, s->all[i].key)))
			return false;
	return true;
}

const char *selector_needs(const struct selector *s, size_t nth)
{
	for (size_t i = 0; i < s->count; i++)
		if (s->all[i].test == TEST_IN && s->all[i].count == 1 && !nth--)
			return s->all[i].text;
	return NULL;
}
