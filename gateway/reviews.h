/*
 * reviews.h - TokenReviews and SubjectAccessReviews, made by the patcher and remembered
 *
 * Callers who ask the same share one review. Reviews are paced, so that a flood of
 * made-up tokens leaves most of the node's request rate to its statuses.
 */
#pragma once

#include <sys/queue.h>

#include "base/json.h"

enum review_kind { REVIEW_TOKEN, REVIEW_ACCESS };

/* Zero it and set the first; keep it until it is answered or withdrawn. */
struct inquiry {
	/* The review's status, borrowed; or NULL, and why there is none. */
	void (*on_answer)(struct inquiry *inquiry, json *status, const char *error);

	bool is_waiting;
	LIST_ENTRY(inquiry) link;
};

/* The answer may come from within this call. The spec is taken over. */
void reviews_ask(struct inquiry *inquiry, enum review_kind kind, json *spec);
void reviews_withdraw(struct inquiry *inquiry);
