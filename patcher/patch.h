/*
 * patch.h - a stated status against the server's
 *
 * `stated` is a status as proto/writes.h defines it, and `held` the status of
 * the server's copy, or NULL. Arguments are not changed; results are new.
 */
#pragma once

#include "base/json.h"

/* The strategic merge patch that makes the server hold it, bound to the UID. */
json *patch_build(const char *uid, json *stated);

/*
 * Whether that patch would change nothing. It allows for how Go prints objects:
 * an empty string or list may be left out, and a null or an empty object added.
 */
bool patch_is_held(json *stated, json *held);

/*
 * The server's values for the stated keys. Where the server drops or rewrites
 * something, this stays the same for as long as nobody changes what is ours.
 */
json *patch_our_part(json *stated, json *held);
