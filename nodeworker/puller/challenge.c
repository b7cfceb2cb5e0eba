#include "nodeworker/puller/challenge.h"

#include <stdlib.h>
#include <string.h>

#include "base/buf.h"

#define BLANK " \t"

struct word {
	const char *text;
	size_t len;
};

static bool word_is(struct word word, const char *expected)
{
	return word.len == strlen(expected) && strncasecmp(word.text, expected, word.len) == 0;
}

/* The value at *at, quoted or bare, for the caller to free; NULL if its quote is never closed. */
static char *take_value(const char **at)
{
	const char *text = *at + strspn(*at, BLANK);
	if (*text != '"') {
		size_t len = strcspn(text, BLANK ",");
		*at = text + len;
		return xstrndup(text, len);
	}
	auto_buf struct buf value = { 0 };
	for (text++; *text != '"'; text++) {
		text += *text == '\\';
		if (!*text)
			return NULL;
		buf_add(&value, text, 1);
	}
	*at = text + 1;
	return buf_take(&value);
}

static struct word take_word(const char **at)
{
	struct word word = { .text = *at + strspn(*at, BLANK ",") };
	word.len = strcspn(word.text, BLANK ",=\"");
	*at = word.text + word.len + strspn(word.text + word.len, BLANK);
	return word;
}

bool challenge_find(const char *header, const char *scheme, struct challenge *out)
{
	struct challenge challenge = { 0 };
	bool found = false;
	/* Commas part both parameters and challenges: a word without "=" starts the next challenge. */
	for (struct word word; (word = take_word(&header)).len;) {
		if (*header != '=') {
			if (found)
				break;
			found = word_is(word, scheme);
			continue;
		}
		header++;
		auto_free char *value = take_value(&header);
		if (!value)
			break;
		if (found && word_is(word, "realm"))
			str_set(&challenge.realm, value);
		else if (found && word_is(word, "service"))
			str_set(&challenge.service, value);
		else if (found && word_is(word, "scope"))
			str_set(&challenge.scope, value);
	}
	if (found)
		*out = challenge;
	return found;
}

void challenge_free(struct challenge *challenge)
{
	free(TAKE(challenge->realm));
	free(TAKE(challenge->service));
	free(TAKE(challenge->scope));
}
