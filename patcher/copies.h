/*
 * copies.h - the server's copies of the objects that we write to
 *
 * One feed per query, opened for its first user and closed 30 s after its last.
 * Wherever a function takes a struct copies, NULL stands for one that knows nothing.
 */
#pragma once

#include "base/json.h"
#include "base/map.h"

struct copies;

struct copies_handlers {
	void (*changed)(const struct copies *copies, const char *uid);
	void (*gone)(const struct copies *copies, const char *uid);
	void (*synced)(void);
};

/* Two sets of handlers at most may use one query. Each is called until the feed closes, and may release. */
struct copies *copies_use(const char *query, const struct copies_handlers *handlers);
void copies_release(struct copies *copies);

/* Whether a complete list has come, and the object is not there. */
bool copies_lack(const struct copies *copies, const char *uid);

/* Every struct feed_object by UID, or NULL until a complete list has come. */
const struct map *copies_all(const struct copies *copies);

/* An object in a reply of the server's, as a new tree that a feed could hold (shallow.h); or NULL. */
json *copies_read(const char *text, size_t len);

/* A new tree, or NULL. */
json *copies_parse(const struct copies *copies, const char *uid);
