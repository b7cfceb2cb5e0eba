/*
 * card.h - what the store knows of an object besides its text, and what can be asked about objects
 *
 * Both kinds of index go by tags. An object is filed under all of its tags. A question is filed under one
 * that every match has, so a change finds its readers without a look at the others.
 */
#pragma once

#include "kube/selector.h"
#include "proto/feed.h"

struct card {
	const struct feed_object *object;
	char *namespace; /* may be empty */
	char *name;
	char *labels;             /* see selector_labels() */
	char *owners;             /* "uid,uid," */
	int64_t revision, status; /* see supervisor/revision.h */
};

/* tree is the object, parsed. The card borrows the object. */
void card_init(struct card *card, const struct feed_object *object, json *tree);
void card_free(struct card *card);

typedef void card_visitor(void *arg, const char *text);
void card_each_owner(const struct card *card, card_visitor *visit, void *arg);
void card_each_tag(const struct card *card, card_visitor *visit, void *arg);

/* Each that is not NULL must hold. */
struct question {
	char *namespace, *name, *owner;
	struct selector *selector;
};

/* From a READ's body (proto/reads.h) and the UID of the reader's object. Free it after a failure too. */
int question_init(struct question *q, json *body, const char *uid, struct err *e);
void question_free(struct question *q);

bool question_matches(const struct question *q, const struct card *card);

/* Of the tags that every match has, the one with the fewest postings in that index. To free. */
char *question_tag(const struct question *q, const struct map *index);
