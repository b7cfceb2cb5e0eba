/*
 * catalog.h - the names of the stored images, in memory
 *
 * A copy of the store's references, so that a look-up reads one small file.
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

/* The digest that a name resolves to, or NULL. */
const char *catalog_find(const struct catalog *catalog, const char *name);

/* A new array of the largest images, the largest first, as {names, sizeBytes}. */
json *catalog_list(const struct catalog *catalog);
