/*
 * contents.h - which images an archive holds, and their names
 *
 * An OCI archive says so in index.json. One of `docker save` does in manifest.json,
 * and only its newer layout has an index too. The older has no manifests, so one is
 * made up for each image, and is the same whenever that archive is imported.
 */
#pragma once

#include "base/json.h"
#include "nodeworker/puller/parcel.h"

#define CONTENTS_MAX 1000 /* entries in either list, and names in all */

/*
 * Set *out to a new array of {name, digest, document}: a full name, and the verified
 * manifest or index. An entry that nothing names has only its digest. Afterwards
 * each blob that the archive has of these images is at contents_path().
 *
 * `given`, unless NULL, replaces the archive's names. If it has no tag, it is the
 * repository for entries that have only a tag.
 */
int contents_read(struct parcel *parcel, const char *given, json **out, struct err *e);

/* For the caller to free. The digest must be valid. */
char *contents_path(const char *digest);
