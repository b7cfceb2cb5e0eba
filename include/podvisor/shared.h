/*
 * shared.h - a small table of JSON values, common to all the workers of a controller
 *
 * The supervisor keeps it, on disk. Each function returns 0, OP_WAIT until the answer is there, or
 * -errno. A change wakes the workers that wait or sleep after reading that key, and makes none stale.
 */
#pragma once

#include <podvisor/json.h>

/* *value is borrowed until the step returns. An absent key gives NULL, and version 0. */
int op_shared_get(const char *key, json **value, int64_t *version, struct err *e);

/*
 * Compare and set: -EAGAIN unless the key is still at that version. A NULL value removes it. The value
 * stays the caller's. Repeating the object's last change to a key, with the same value and version other
 * than 0, returns 0 and does nothing. So a change that op_save() has recorded first is made exactly once.
 */
int op_shared_set(const char *key, json *value, int64_t version, struct err *e);
