#include "kube/shallow.h"

#include "base/buf.h"
#include "podvisor/feed.h"

_Static_assert(SHALLOW_DEPTH + 8 <= JSON_MAX_DEPTH, "room for what wraps an object");

char *shallow_copy(struct span object)
{
	auto_buf struct buf copy = { 0 };
	struct span_nesting n = { 0 };
	size_t kept_from = 0;
	for (size_t i = 0; i < object.len; i++) {
		bool was_deep = n.depth > SHALLOW_DEPTH;
		span_step(&n, object.at[i]);
		if (!was_deep && n.depth > SHALLOW_DEPTH) {
			buf_add(&copy, object.at + kept_from, i - kept_from);
			buf_puts(&copy, "null");
		}
		if (was_deep)
			kept_from = i + 1;
	}
	if (!copy.len || !span_is_object(span_trim(object)))
		return NULL;
	struct span tail = span_trim((struct span){ object.at + kept_from, object.len - kept_from });
	buf_add(&copy, tail.at, tail.len - 1);
	buf_printf(&copy, ",\"%s\":\"the object is nested more than %d levels deep\"}", FEED_UNREADABLE,
		   SHALLOW_DEPTH);
	return buf_take(&copy);
}
