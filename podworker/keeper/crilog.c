#include "podworker/keeper/crilog.h"

#include <string.h>

size_t crilog_format(const struct crilog_input *input, struct buf *out)
{
	auto_buf struct buf head = { 0 };
	buf_printf(&head, "%s %s F ", input->stamp, input->stream);
	size_t used = 0, room = input->room && input->room < CRILOG_BATCH ? input->room : CRILOG_BATCH;
	while (used < input->len && out->len < room) {
		const char *line = input->data + used;
		size_t left = input->len - used;
		bool is_long = left > CRILOG_RECORD_MAX;
		const char *newline = memchr(line, '\n', is_long ? CRILOG_RECORD_MAX + 1 : left);
		if (!newline && !is_long && !input->is_all)
			break;
		size_t len = newline ? (size_t)(newline - line) + 1 : is_long ? CRILOG_RECORD_MAX : left;
		head.data[head.len - 2] = newline ? 'F' : 'P';
		buf_add(out, head.data, head.len);
		bool has_return = newline && len > 1 && newline[-1] == '\r';
		buf_add(out, line, has_return ? len - 2 : len);
		if (!newline || has_return)
			buf_puts(out, "\n");
		used += len;
	}
	return used;
}
