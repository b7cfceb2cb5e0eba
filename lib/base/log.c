#include "base/log.h"

#include <errno.h>
#include <limits.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/text.h"

static const char *own_role = "podvisor", *own_subject;
static enum log_level threshold = LEVEL_INFO;

void log_identify(const char *role, const char *subject)
{
	own_role = role;
	own_subject = subject;
}

void log_set_level(enum log_level most)
{
	threshold = most;
}

static PRINTF(2, 0) void write_line(enum log_level level, const char *format, va_list args)
{
	static const char *const names[] = { "error", "warn", "info", "debug" };
	int saved = errno;
	auto_free char *text = xvasprintf(format, args);
	auto_buf struct buf line = { 0 };
	buf_printf(&line, "%s %s %s%s", clock_format(clock_wall_ns(), 3).text, names[level], own_role,
		   own_subject ? " " : "");
	text_printable(&line, own_subject ? own_subject : "");
	buf_puts(&line, ": ");
	text_printable(&line, text);
	if (line.len >= PIPE_BUF) /* a longer write to a pipe is not atomic */
		line.len = PIPE_BUF - 1;
	buf_puts(&line, "\n");
	file_write_all(STDERR_FILENO, line.data, line.len);
	errno = saved;
}

void log_write(enum log_level level, const char *format, ...)
{
	if (level > threshold)
		return;
	va_list args;
	va_start(args, format);
	write_line(level, format, args);
	va_end(args);
}

void log_fatal(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	write_line(LEVEL_ERROR, format, args);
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
