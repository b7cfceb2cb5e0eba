/*
 * table.h - a shared table and its file
 *
 * The file is a log with one JSON object to a line, so that a write costs the same in a table of any size:
 *
 *	{version, serial}                     the first: the format's version, and the last serial so far
 *	{key, serial, value?, by?, name?}     a change; the serial is the key's new version
 *	{key, by, name}                       only the receipt for one
 *
 * A receipt says what an object called its last change to a key. It is on the same line as the change,
 * so after any kill there are both or neither. A last line that was cut short does not count. The file
 * is written anew when it has doubled. The limits are in proto/reads.h.
 */
#pragma once

#include "base/json.h"
#include "base/map.h"

#define TABLE_VERSION 1

/* Zero it, and set the first group. */
struct table {
	char *path;
	/* Asked when the file is written anew: an object that is not loses its receipts. */
	bool (*is_alive)(const void *arg, const char *uid);
	const void *arg;

	struct map cells;    /* by key */
	struct map receipts; /* by UID, a map of names by key */
	int64_t serial;
	size_t bytes;                 /* of keys and values */
	size_t file_size, fresh_size; /* the second is as it was last written anew */
	bool may_append;
};

struct table_cell {
	int64_t version;
	char *value; /* JSON text */
	char key[];
};

/* An absent file is an empty table. One that is damaged, or from a later release, is an error. */
int table_load(struct table *t, struct err *e);

/* Free what is loaded. */
void table_clear(struct table *t);

/* NULL if absent. */
const struct table_cell *table_get(const struct table *t, const char *key);
const char *table_receipt(const struct table *t, const char *uid, const char *key);

/* Apply an object's SWAP (proto/reads.h), and return its code. On 0 the change is on the disk. */
int table_swap(struct table *t, const char *uid, const char *key, json *swap, struct err *e);
