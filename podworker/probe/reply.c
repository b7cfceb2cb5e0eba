#include "podworker/probe/reply.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "podworker/probe/outcome.h"

#define HEAD_MAX (16 << 10)
#define DIGITS "0123456789"

/* What follows a header's name, in a head of lower case; or NULL. */
static const char *header_value(const char *head, const char *name)
{
	auto_free char *start = xasprintf("\r\n%s:", name);
	const char *at = strstr(head, start);
	return at ? at + strlen(start) + strspn(at + strlen(start), " \t") : NULL;
}

/* 0 unless it is final and no redirect. */
static int plain_status(const char *head)
{
	if (!text_starts(head, "http/1.1 ") && !text_starts(head, "http/1.0 "))
		return 0;
	const char *code = head + strlen("http/1.1 ");
	bool is_plain = strspn(code, DIGITS) == 3 && strchr("245", *code) && strchr(" \r", code[3]);
	return is_plain ? (int)strtol(code, NULL, 10) : 0;
}

int reply_status(const struct buf *received, bool has_ended)
{
	const char *text = buf_str(received), *blank = strstr(text, "\r\n\r\n");
	if (!blank) {
		bool is_odd =
			strstr(text, "\n\n") || strlen(text) != received->len || received->len > HEAD_MAX;
		return has_ended || is_odd ? REPLY_UNUSUAL : REPLY_INCOMPLETE;
	}
	auto_free char *as_sent = xstrndup(text, (size_t)(blank - text));
	auto_free char *head = text_lower(as_sent);
	const char *length = header_value(head, "content-length");
	size_t body_len = received->len - strlen(head) - 4;
	int status = plain_status(head);
	if (!status || (length && !strspn(length, DIGITS)))
		return REPLY_UNUSUAL;

	bool is_whole = has_ended;
	if (header_value(head, "transfer-encoding"))
		is_whole = body_len >= 5 && memcmp(text + received->len - 6, "\n0\r\n\r\n", 6) == 0;
	else if (length)
		is_whole = body_len >= strtoull(length, NULL, 10);
	if (is_whole || status == 204 || body_len >= OUTCOME_READ_MAX)
		return status;
	return has_ended ? REPLY_UNUSUAL : REPLY_INCOMPLETE;
}
