#include "supervisor/ctl/outlet.h"

#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "supervisor/ctl/output.h"

struct outlet outlet_to(int fd)
{
	return (struct outlet){ .fd = fd, .as_text = isatty(fd) };
}

/* How many bytes at the end may mean something else once more have come. */
static size_t undecided(const struct buf *text)
{
	if (text->len && text->data[text->len - 1] == '\r')
		return 1;
	for (size_t count = 1; count <= 3 && count <= text->len; count++) {
		unsigned char byte = (unsigned char)text->data[text->len - count];
		if (byte >= 0xc0)
			return count < (byte >= 0xf0 ? 4u : byte >= 0xe0 ? 3u : 2u) ? count : 0;
		if (byte < 0x80)
			break;
	}
	return 0;
}

/* `data` has a NUL after its end. */
static bool write_as_text(int fd, const char *data, size_t len)
{
	auto_buf struct buf out = { 0 };
	for (const char *at = data, *end = data + len; at < end; at++) {
		auto_free char *plain = xstrndup(at, strcspn(at, "\t\n\r"));
		text_printable(&out, plain);
		at += strlen(plain);
		if (at == end)
			break;
		if (*at == '\t' || *at == '\n' || (*at == '\r' && at[1] == '\n'))
			buf_add(&out, at, 1);
		else
			buf_printf(&out, "\\x%02x", *at);
	}
	return output_bytes(fd, out.data, out.len);
}

static bool pass_on(struct outlet *outlet, const char *data, size_t len, bool is_last)
{
	auto_buf struct buf text = { 0 };
	buf_add(&text, outlet->held, outlet->held_len);
	buf_add(&text, data, len);
	outlet->held_len = is_last ? 0 : undecided(&text);
	size_t ready = text.len - outlet->held_len;
	memcpy(outlet->held, buf_str(&text) + ready, outlet->held_len);
	if (!ready)
		return true;
	text.data[ready] = '\0';
	return write_as_text(outlet->fd, text.data, ready);
}

bool outlet_write(struct outlet *outlet, const char *data, size_t len)
{
	return outlet->as_text ? pass_on(outlet, data, len, false) : output_bytes(outlet->fd, data, len);
}

bool outlet_finish(struct outlet *outlet)
{
	return pass_on(outlet, "", 0, true);
}
