#include "podworker/expand.h"

#include <string.h>

int expand(const char *text, json *variables, struct buf *out)
{
	const char *last_close = strrchr(text, ')');
	while (*text && out->len <= EXPAND_MAX) {
		size_t len = strcspn(text, "$");
		const char *value = NULL;
		if (!len && text[1] == '$') {
			len = 2;
			value = "$";
		} else if (!len && text[1] == '(' && last_close && last_close > text) {
			len = strcspn(text, ")") + 1;
			auto_free char *name = xstrndup(text + 2, len - 3);
			value = json_str(json_key(variables, name), "");
		} else if (!len) {
			len = 1;
		}
		buf_add(out, value ? value : text, value ? strlen(value) : len);
		text += len;
	}
	return out->len > EXPAND_MAX ? -E2BIG : 0;
}
