/*
 * catalog.h - the names of the stored images, in memory
 *
 * A copy of the store's references, for the Node's status. It may lag behind them.
 * Names are full ones, as reference_text() gives them.
 */
#pragma once

#include "base/map.h"
#include "nodeworker/image/store.h"

#define CATALOG_LIST_MAX 50

/* A zeroed struct is empty. */
struct catalog {
	struct map entries;
};

/* Add the store's references, but for those that are torn or name no whole image. */
void catalog_load(struct catalog *catalog, const struct store *store);
void catalog_clear(struct catalog *catalog);

/* Note what a name resolves to; the digest must be valid. Returns whether that is news. */
bool catalog_put(struct catalog *catalog, const char *name, const char *digest, int64_t size);

/* A new array of the largest images, the largest first, as {names, sizeBytes}. */
json *catalog_list(const struct catalog *catalog);
