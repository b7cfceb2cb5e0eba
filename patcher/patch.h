/*
 * patch.h - a stated status against the server's
 *
 * `stated` is a status as proto/writes.h defines it, and `held` the status of
 * the server's copy, or NULL. Arguments are not changed; results are new.
 */
#pragma once

#include "base/json.h"

enum patch_manner {
	MANNER_NODE,     /* a strategic merge, for a Pod or a Node, whose conditions the server merges */
	MANNER_BUILT_IN, /* a strategic merge, for any built-in kind */
	MANNER_CUSTOM,   /* a merge patch */
};

/* The patch of MANNER_NODE that makes the server hold it, bound to the UID. */
json *patch_build(const char *uid, json *stated);

/*
 * The patch of another manner, for the object as it was at `version`, with these conditions. It has
 * other writers' conditions too, as the server may replace the list, and fails on any other version.
 * Only that binds it to the object: the status of a custom resource is patched whatever the UID.
 */
json *patch_build_on(enum patch_manner manner, const char *uid, json *stated, const char *version,
		     json *conditions);

/*
 * Whether the patch would change nothing. For a built-in kind it allows for how Go prints objects:
 * an empty string or list may be left out, and a null or an empty object added.
 */
bool patch_is_held(enum patch_manner manner, json *stated, json *held);

/*
 * The server's values for the stated keys. Where the server drops or rewrites
 * something, this stays the same for as long as nobody changes what is ours.
 */
json *patch_our_part(json *stated, json *held);

/*
 * The path of the first stated value that the server lacks, such as "status.parts[0].size", to free; or
 * NULL. What it has added or rewritten is no loss, and neither is a zero value that Go leaves out.
 */
char *patch_first_loss(enum patch_manner manner, json *stated, json *held);
