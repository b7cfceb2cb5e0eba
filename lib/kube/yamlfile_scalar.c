#include "kube/yamlfile_scalar.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

static json *as_integer(const char *text)
{
	const char *digits = text + (*text == '-' || *text == '+');
	int prefix = *digits == '0' ? tolower((unsigned char)digits[1]) : 0;
	int base = prefix == 'x' ? 16 : prefix == 'b' ? 2 : prefix ? 8 : 10;
	digits += prefix == 'x' || prefix == 'b' || prefix == 'o' ? 2 : 0;
	if (!*digits || digits[strspn(digits, "0123456789abcdefABCDEF")])
		return NULL;
	auto_free char *plain = xasprintf("%s%s", *text == '-' ? "-" : "", digits);
	char *end;
	errno = 0;
	int64_t value = strtoll(plain, &end, base);
	return *end || errno ? NULL : json_object_new_int64(value);
}

/* Kubernetes reads YAML by way of JSON, where 110.0 and 1e3 come out as integers. */
static json *as_float(const char *text)
{
	char *end;
	double value = strtod(text, &end);
	if (text[strspn(text, "0123456789+-.eE")] || end == text || *end || !isfinite(value))
		return NULL;
	bool whole = value > -1e18 && value < 1e18 && value == (double)(int64_t)value;
	return whole ? json_object_new_int64((int64_t)value) : json_object_new_double(value);
}

static json *as_number(const char *text)
{
	if (!strchr("0123456789+-.", *text))
		return NULL;
	auto_buf struct buf bare = { 0 };
	for (; *text; text++)
		buf_add(&bare, text, *text != '_');
	json *integer = as_integer(buf_str(&bare));
	return integer ? integer : as_float(buf_str(&bare));
}

json *yamlfile_scalar(const char *text)
{
	static const char *const nothing[] = { "", "~", "null", "Null", "NULL", NULL };
	static const char *const yes[] = { "true", "True", "TRUE", "yes", "Yes", "YES",
					   "on",   "On",   "ON",   "y",   "Y",   NULL };
	static const char *const no[] = { "false", "False", "FALSE", "no", "No", "NO",
					  "off",   "Off",   "OFF",   "n",  "N",  NULL };
	if (text_is_one_of(text, nothing))
		return NULL;
	if (text_is_one_of(text, yes) || text_is_one_of(text, no))
		return json_object_new_boolean(text_is_one_of(text, yes));
	json *number = as_number(text);
	return number ? number : json_new_str(text);
}
