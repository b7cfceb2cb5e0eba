/*
 * logs.h - where containers' logs are, in the layout that log collectors read
 *
 *	<pod logs dir>/<namespace>_<pod>_<uid>/<container>/<attempt>.log, and its rotated files
 *	<container logs dir>/<pod>_<namespace>_<container>-<id>.log, a symlink to that
 */
#pragma once

#include "base/json.h"

/* For the caller to free; NULL if the pod has lost its name. */
char *logs_directory(json *pod);

/* Make room for an instance's log, and drop the log before the last. *path is for the caller to free. */
int logs_begin(json *pod, const char *container, const char *id, int64_t attempt, char **path, struct err *e);

/* Append what the last records of a log say, from its last 512 KiB at most. Quick enough for the worker. */
void logs_tail(json *pod, const char *container, int64_t attempt, size_t records, struct buf *out);

/* Remove all of the pod's logs and links. Works without the pod's name too. */
int logs_remove(json *pod, struct err *e);
