/*
 * source.h - keeping a store equal to the pods of staticPodPath, as a reflector does for the server
 *
 * What each file last described is kept, for the day that it is found broken, in
 *
 *	<state dir>/static-pods.json    {version, files: {path: [pod]}}
 *
 * Each fault is logged once, and becomes an Event of the Node.
 */
#pragma once

#include "watcher/objects.h"

/* Once. The store is complete when this returns. */
void static_source_start(struct objects *objects);

/* Add "staticPods" to a PONG, as "status" in control.h has it. */
void static_source_describe(json *pong);

/* Print the pods of a path as JSON, a line each, and its faults as errors. Returns the exit status. */
int static_source_print(const char *path, const char *node_name);
