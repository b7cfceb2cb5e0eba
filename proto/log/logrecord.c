#include "proto/log/logrecord.h"

#include <string.h>
#include <time.h>

static bool is_digit(char c)
{
	return c >= '0' && c <= '9';
}

/* In the pattern, 0 stands for any digit. */
static bool fits(const char *text, const char *pattern)
{
	for (; *pattern; text++, pattern++)
		if (*pattern == '0' ? !is_digit(*text) : *text != *pattern)
			return false;
	return true;
}

static int two_digits(const char *text)
{
	return (text[0] - '0') * 10 + text[1] - '0';
}

static bool parse_zone(const char *zone, size_t len, int *offset_s)
{
	*offset_s = 0;
	if (len != strlen("+00:00") || !(fits(zone, "+00:00") || fits(zone, "-00:00")))
		return len == 1 && *zone == 'Z';
	int hours = two_digits(zone + 1), minutes = two_digits(zone + 4);
	*offset_s = (*zone == '-' ? -60 : 60) * (hours * 60 + minutes);
	return hours < 24 && minutes < 60;
}

/* Not by clock_parse(), which drops the fraction, forgives much, and is slow for a whole log. */
bool logrecord_parse_time(const char *text, size_t len, int64_t *wall_ns)
{
	static const char pattern[] = "0000-00-00T00:00:00";
	if (len < sizeof(pattern) || !fits(text, pattern))
		return false;
	const char *at = text + strlen(pattern), *end = text + len;
	int64_t fraction = 0;
	if (*at == '.' && at + 1 < end && is_digit(at[1]))
		for (int64_t unit = NS_PER_SECOND / 10; ++at < end && is_digit(*at); unit /= 10)
			fraction += (*at - '0') * unit;

	const struct tm given = { .tm_year = two_digits(text) * 100 + two_digits(text + 2) - 1900,
				  .tm_mon = two_digits(text + 5) - 1,
				  .tm_mday = two_digits(text + 8),
				  .tm_hour = two_digits(text + 11),
				  .tm_min = two_digits(text + 14),
				  .tm_sec = two_digits(text + 17) };
	struct tm normal = given;
	int64_t seconds = timegm(&normal);
	int offset_s;
	if (!parse_zone(at, (size_t)(end - at), &offset_s) || normal.tm_mon != given.tm_mon ||
	    normal.tm_mday != given.tm_mday || normal.tm_min != given.tm_min || normal.tm_sec != given.tm_sec)
		return false;
	if (__builtin_mul_overflow(seconds - offset_s, NS_PER_SECOND, wall_ns) ||
	    __builtin_add_overflow(*wall_ns, fraction, wall_ns))
		*wall_ns = seconds < 0 ? INT64_MIN : INT64_MAX;
	return true;
}

/* Returns what follows the time, or NULL. */
static const char *take_time(struct logrecord *record, const char *line, size_t len)
{
	size_t known = record->stamp_len;
	if (known && known < len && !memcmp(line, record->stamp.text, known))
		return line + known;
	const char *space = memchr(line, ' ', len);
	size_t found = space ? (size_t)(space - line) : 0;
	if (found >= sizeof(record->stamp.text) || !logrecord_parse_time(line, found, &record->wall_ns))
		return NULL;
	memcpy(record->stamp.text, line, found);
	record->stamp.text[found] = '\0';
	record->stamp_len = found;
	return space;
}

static bool parse(struct logrecord *record, const char *line, const char *newline)
{
	const size_t stream_len = strlen(" stdout ");
	const char *stream = take_time(record, line, (size_t)(newline - line));
	if (!stream || (size_t)(newline - stream) < stream_len + 2 ||
	    (memcmp(stream, " stdout ", stream_len) != 0 && memcmp(stream, " stderr ", stream_len) != 0))
		return false;
	const char *tag = stream + stream_len, *space = tag + 1;
	if (*space == ':')
		space = memchr(space, ' ', (size_t)(newline - space));
	if (!space || *space != ' ' || (*tag != 'F' && *tag != 'P'))
		return false;
	record->data = space + 1;
	record->len = (size_t)(newline - record->data) + (*tag == 'F');
	return true;
}

bool logrecord_next(struct logrecord *record, const char **at, const char *end)
{
	for (const char *newline; (newline = memchr(*at, '\n', (size_t)(end - *at)));) {
		const char *line = *at;
		*at = newline + 1;
		if (parse(record, line, newline))
			return true;
	}
	return false;
}
