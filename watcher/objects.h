/*
 * objects.h - the store: one query's objects, as text, by UID
 *
 * Objects are never parsed here. They lose their managedFields and what is too
 * deep for others to parse (shallow.h), and a list's items gain apiVersion and kind.
 *
 * An object that cannot be passed on, being too large, still exists: it keeps
 * its last text, or has the text "null". An object without a UID is left out.
 */
#pragma once

#include "base/json.h"
#include "base/map.h"
#include "base/span.h"

struct stored {
	char *text;
	char uid[];
};

/* Zero it, and set the first two. on_change gets a NULL text when an object has gone. */
struct objects {
	void (*on_change)(void *arg, const char *uid, const char *text);
	void *arg;

	struct map current; /* struct stored by UID */
	struct map listed;  /* the same, for the list under way */
	size_t listed_bytes;
	bool list_has_unknown;
};

/* These return 0, or -errno if the object is odd and was treated as said above. */
int objects_put(struct objects *o, struct span object, bool truncated, struct err *e);
int objects_remove(struct objects *o, struct span object, struct err *e);

/* Set an item of a list aside. Nothing changes until the list is committed. */
int objects_list_add(struct objects *o, struct span item, bool truncated, struct err *e);

/*
 * The list is complete; `envelope` gives its apiVersion and kind. Reports first
 * what has gone, then what is new or different. If an item was too large even
 * for its UID to be read, it may be any object, and none is taken for gone.
 */
void objects_list_commit(struct objects *o, json *envelope);
void objects_list_abandon(struct objects *o);

/* Reports nothing. */
void objects_free(struct objects *o);
