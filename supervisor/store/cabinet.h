/*
 * cabinet.h - the objects of one query, indexed by name, owner, label and namespace
 *
 * A zeroed struct is empty. It borrows each object until that is removed. A change costs as much as its
 * object is large, and an answer as much as there are objects under the question's tag (card.h).
 */
#pragma once

#include "supervisor/store/card.h"

struct cabinet {
	struct map entries; /* by UID */
	struct map index;
};

/* One of the two may be NULL. The old card's object has its new text already. */
typedef void cabinet_listener(void *arg, const struct card *old, const struct card *new);

/* An object that a worker could not parse counts as absent, so that it spoils no list. */
void cabinet_put(struct cabinet *c, const struct feed_object *object, cabinet_listener *tell, void *arg);
void cabinet_remove(struct cabinet *c, const char *uid, cabinet_listener *tell, void *arg);

/*
 * Append the matches in any of the cabinets as a JSON array, by namespace and name. Of namesakes it
 * has the one that came last, from the first cabinet that has it. -E2BIG beyond READS_ANSWER_MAX.
 */
int cabinet_answer(const struct cabinet *const *cabinets, size_t count, const struct question *q,
		   struct buf *out, struct err *e);
