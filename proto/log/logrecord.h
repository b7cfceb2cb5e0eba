/*
 * logrecord.h - reading CRI log records
 *
 *	<RFC 3339 time> <stdout|stderr> <F|P>[:more tags] <bytes>\n
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "podvisor/clock.h"

/* Zero it once, and use it for a run of records: neighbours often share their time. */
struct logrecord {
	const char *data; /* what the container wrote, with the newline if the record ends a line */
	size_t len;
	int64_t wall_ns;
	struct stamp stamp; /* as it was written */
	size_t stamp_len;
};

/* Go to the next record from *at on, past any that is damaged. False if no whole one is left. */
bool logrecord_next(struct logrecord *record, const char **at, const char *end);

/* Whether it is an RFC 3339 time. One beyond the range of *wall_ns becomes the nearest within. */
bool logrecord_parse_time(const char *text, size_t len, int64_t *wall_ns);
