#include "tests/unit/literal.h"

#include <string.h>

json *literal(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	auto_free char *text = xvasprintf(format, args);
	va_end(args);
	for (char *quote = text; (quote = strchr(quote, '\''));)
		*quote = '"';
	struct err e;
	json *value = json_parse(text, strlen(text), &e);
	if (!value)
		fail_msg("%s: %s", text, e.text);
	return value;
}

void literal_check(json *value, const char *expected, const char *file, int line)
{
	auto_json json *wanted = literal("%s", expected);
	if (!json_object_equal(value, wanted))
		_assert_string_equal(json_text(value), json_text(wanted), file, line);
}
