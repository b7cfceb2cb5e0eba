#include "podworker/expand.h"

#include <string.h>

/* If `lacking` is not NULL, it gains the names that are unknown or empty. */
static int fill_in(const char *text, json *variables, struct buf *out, struct buf *lacking)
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
			if (lacking && (!value || !*value))
				buf_printf(lacking, "%s%s", lacking->data ? ", " : "", name);
		} else if (!len) {
			len = 1;
		}
		buf_add(out, value ? value : text, value ? strlen(value) : len);
		text += len;
	}
	return out->len > EXPAND_MAX ? -E2BIG : 0;
}

int expand(const char *text, json *variables, struct buf *out)
{
	return fill_in(text, variables, out, NULL);
}

int expand_all(const char *text, json *variables, struct buf *out, struct err *e)
{
	auto_buf struct buf lacking = { 0 };
	if (fill_in(text, variables, out, &lacking) < 0)
		return err_msg(e, -E2BIG, "it is longer than the limit of %d bytes", EXPAND_MAX);
	return lacking.data ? err_msg(e, -ENOENT, "missing value for %s", lacking.data) : 0;
}
