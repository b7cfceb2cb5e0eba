#include "supervisor/ctl/output.h"

#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/text.h"
#include "supervisor/ctl/terminal.h"

bool output_bytes(int fd, const char *data, size_t len)
{
	for (size_t done = 0; done < len;) {
		ssize_t n = TEMP_FAILURE_RETRY(write(fd, data + done, len - done));
		if (n >= 0)
			done += (size_t)n;
		else if (errno == EAGAIN) /* whoever shares it has made it non-blocking */
			poll(&(struct pollfd){ .fd = fd, .events = POLLOUT }, 1, -1);
		else if (errno == EPIPE || fd != STDOUT_FILENO)
			return false;
		else
			output_fail(OUTCOME_FAILED, "write the output: %s", strerror(errno));
	}
	return true;
}

bool output_write(const struct buf *text)
{
	return output_bytes(STDOUT_FILENO, text->data, text->len);
}

void output_watch_reader(struct loop_io *io, loop_fn *fn)
{
	struct stat out;
	if (fstat(STDOUT_FILENO, &out) == 0 && S_ISFIFO(out.st_mode))
		loop_io_start(io, STDOUT_FILENO, EPOLLERR, fn, NULL);
}

void output_json(struct buf *out, json *value, bool indented)
{
	int manner = indented ? JSON_C_TO_STRING_PRETTY | JSON_C_TO_STRING_SPACED : JSON_C_TO_STRING_PLAIN;
	const char *text = json_object_to_json_string_ext(value, manner | JSON_C_TO_STRING_NOSLASHESCAPE);
	auto_buf struct buf clean = { 0 };
	text_utf8_clean(&clean, text, strlen(text));

	/* json-c escapes C0, but leaves DEL and C1, on which terminals act too. */
	for (const unsigned char *at = (const unsigned char *)buf_str(&clean); *at; at++) {
		bool c1 = at[0] == 0xc2 && at[1] < 0xa0;
		at += c1;
		if (c1 || *at == 0x7f)
			buf_printf(out, "\\u%04x", *at);
		else
			buf_add(out, at, 1);
	}
	buf_puts(out, "\n");
}

void output_redraw(const char *line)
{
	static bool is_drawn;
	auto_free char *text = xasprintf("\r%s\033[K", line ? line : "");
	if (line || is_drawn)
		file_write_all(STDERR_FILENO, text, strlen(text));
	is_drawn = line;
}

static PRINTF(1, 0) void say(const char *format, va_list args)
{
	output_redraw(NULL);
	terminal_restore();
	auto_free char *text = xvasprintf(format, args);
	auto_buf struct buf line = { 0 };
	buf_puts(&line, "podvisorctl: ");
	text_printable(&line, text);
	buf_puts(&line, "\n");
	file_write_all(STDERR_FILENO, line.data, line.len);
}

void output_note(const char *format, ...)
{
	va_list args;
	va_start(args, format);
	say(format, args);
	va_end(args);
}

void output_fail(enum outcome outcome, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	say(format, args);
	va_end(args);
	exit((int)outcome);
}
