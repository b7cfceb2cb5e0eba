#include "https/url.h"

#include <event2/http.h>
#include <string.h>

#include "base/text.h"

#define SEGMENTS_MAX 32

/* For the caller to free, or NULL. */
static char *decode(const char *text, bool is_form)
{
	size_t len = 0;
	auto_free char *decoded = evhttp_uridecode(text, is_form, &len);
	auto_buf struct buf clean = { 0 };
	if (!decoded || strlen(decoded) != len)
		return NULL;
	text_utf8_clean(&clean, decoded, len);
	return text_equal(buf_str(&clean), decoded) ? TAKE(decoded) : NULL;
}

int url_split_path(const char *path, json *segments, struct err *e)
{
	if (!text_starts(path, "/"))
		return err_msg(e, -EINVAL, "the path does not start with a slash");
	auto_free char *copy = xstrdup(path + 1);
	for (char *rest = copy; rest && *rest;) {
		auto_free char *segment = decode(strsep(&rest, "/"), false);
		if (!segment)
			return err_msg(e, -EINVAL, "the path holds a NUL, or is not UTF-8");
		if (json_count(segments) == SEGMENTS_MAX)
			return err_msg(e, -EINVAL, "the path has more than %d segments", SEGMENTS_MAX);
		json_push_str(segments, segment);
	}
	return 0;
}

int url_split_query(const char *query, json *parameters, struct err *e)
{
	auto_free char *copy = xstrdup(query ? query : "");
	for (char *rest = copy, *pair; (pair = strsep(&rest, "&"));) {
		if (!*pair)
			continue;
		auto_free char *name = decode(strsep(&pair, "="), true);
		auto_free char *value = decode(pair ? pair : "", true);
		if (!name || !value)
			return err_msg(e, -EINVAL, "the query holds a NUL, or is not UTF-8");
		json_push_str(json_put_array(parameters, name), value);
	}
	return 0;
}
