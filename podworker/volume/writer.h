/*
 * writer.h - replaces a volume's files all at once, in kubelet's layout
 *
 *	..2026_01_02_03_04_05.<random>/   the files
 *	..data -> that directory
 *	<name> -> ..data/<name>           for the first component of each path
 *
 * Programs watch ..data, so unchanged content touches nothing. A run that was
 * killed half way is completed by the next.
 */
#pragma once

#include "base/json.h"

/* `files` is as in payload.h. A path that is absolute, starts with ".." or climbs is refused. */
int writer_publish(const char *volume_dir, json *files, struct err *e);
