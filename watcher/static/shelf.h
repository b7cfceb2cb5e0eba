/*
 * shelf.h - which static pods a path describes, given what it described before
 *
 * The path is a directory of files or one file. A file that cannot be used, or that
 * is being written, goes on describing what it last did. So does one that has just
 * vanished, since editors save by renaming; new pods wait for that. Where two pods
 * have one name, the first counts, by the bytes of the files' names and then by place in the file.
 *
 * The caller supplies the time. Nothing here logs.
 */
#pragma once

#include "base/json.h"
#include "base/trail.h"

#define SHELF_LINGER_MS 1000

/* Zero it, and set the first three, or four. */
struct shelf {
	const char *path, *node_name;
	struct trail *trail; /* follows all that is read; may be NULL */
	json *files;         /* {path: [pod]}: what each last described. */

	json *pods;            /* those that count, by UID */
	json *notes;           /* what the operator should know, as texts */
	json *vanished_ms;     /* by path */
	int64_t held_until_ms; /* new pods; else 0 */
	int64_t again_ms;      /* when to scan again even if nothing changes; else 0 */
};

void shelf_scan(struct shelf *s, int64_t now_ms);
void shelf_free(struct shelf *s);

/* False for hidden files and for what editors leave beside a file. */
bool shelf_reads(const char *name);
