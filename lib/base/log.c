#include "base/log.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/file.h"
#include "base/text.h"
#include "podvisor/clock.h"

#define POD_MAX 512 /* a namespace and a name have 317 */

const char *const log_level_names[] = { "error", "warn", "info", "debug", NULL };
const char *const log_format_names[] = { "text", "json", NULL };

static const char *own_role = "podvisor", *own_pod;
static enum log_level threshold = LEVEL_INFO;
static bool as_json;

void log_identify(const char *role, const char *pod)
{
	own_role = role;
	own_pod = pod;
}

void log_configure(enum log_level most, enum log_format format)
{
	threshold = most;
	as_json = format == FORMAT_JSON;
}

/* Append as many whole characters as keep the line below `limit` bytes. */
static void add_text(struct buf *line, const char *text, size_t limit)
{
	auto_buf struct buf printable = { 0 };
	text_printable(&printable, text);
	for (const char *at = buf_str(&printable); *at; at++) {
		bool continues = (*at & 0xc0) == 0x80;
		if (!continues && line->len + 4 >= limit)
			return;
		if (as_json && (*at == '"' || *at == '\\'))
			buf_puts(line, "\\");
		buf_add(line, at, 1);
	}
}

static PRINTF(3, 0) void write_line(const char *pod, enum log_level level, const char *format, va_list args)
{
	if (level > threshold)
		return;
	int saved = errno;
	auto_free char *text = xvasprintf(format, args);
	auto_buf struct buf line = { 0 };
	buf_printf(&line, as_json ? "{\"time\":\"%s\",\"level\":\"%s\",\"role\":\"%s" : "%s %s %s",
		   clock_format(clock_wall_ns(), 3).text, log_level_names[level], own_role);
	if (pod) {
		buf_puts(&line, as_json ? "\",\"pod\":\"" : " ");
		add_text(&line, pod, POD_MAX);
	}
	buf_puts(&line, as_json ? "\",\"msg\":\"" : ": ");
	add_text(&line, text, PIPE_BUF - 2); /* a longer write to a pipe is not atomic */
	buf_puts(&line, as_json ? "\"}\n" : "\n");
	file_write_all(STDERR_FILENO, line.data, line.len);
	errno = saved;
}

void log_write(enum log_level level, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	write_line(own_pod, level, format, args);
	va_end(args);
}

void log_about(const char *pod, enum log_level level, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	write_line(pod, level, format, args);
	va_end(args);
}

void log_fatal(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	write_line(own_pod, LEVEL_ERROR, format, args);
	va_end(args);
	exit(1);
}

bool log_is_due(int64_t *next_ms)
{
	if (clock_ms() < *next_ms)
		return false;
	*next_ms = clock_ms() + SECONDS(60);
	return true;
}
