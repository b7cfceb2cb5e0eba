/*
 * catalog.h - the objects of one query, indexed by name, owner, label and namespace
 *
 * A zeroed struct is empty. It borrows each object until that is removed. A change costs as much as its
 * object is large, and an answer as much as there are objects under the question's tag (card.h).
 */
#pragma once

#include "supervisor/store/card.h"

struct catalog {
	struct map entries; /* by UID */
	struct map index;
};

/* One of the two may be NULL. The old card's object has its new text already. */
typedef void catalog_listener(void *arg, const struct card *old, const struct card *new);

/* An object that a worker could not parse counts as absent, so that it spoils no list. */
void catalog_put(struct catalog *c, const struct feed_object *object, catalog_listener *tell, void *arg);
void catalog_remove(struct catalog *c, const char *uid, catalog_listener *tell, void *arg);

/*
 * Append the matches in any of the catalogs as a JSON array, by namespace and name. Of namesakes it
 * has the one that came last, from the first catalog that has it. -E2BIG beyond READS_ANSWER_MAX.
 */
int catalog_answer(const struct catalog *const *catalogs, size_t count, const struct question *q,
		   struct buf *out, struct err *e);
