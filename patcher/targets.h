/*
 * targets.h - the objects whose status we keep, and which we delete
 *
 * Each has at most one request in flight, which carries the newest status or,
 * once that has landed, the deletion. Its status is kept as stated, even after
 * the worker has exited, until the object is gone.
 *
 * Under a manager each controller has a target of its own for an object. A status
 * that is invalid, or is refused three times, is answered with a warning, reported
 * in an Event, and still retried. One that the server prunes is reported alike.
 */
#pragma once

#include "proto/ipc.h"

/* The STATUS and DELETE messages. */
void targets_on_status(struct peer *peer, const struct msg *m);
void targets_on_delete(struct peer *peer, const struct msg *m);

/* The same from within the patcher, and unanswered. status may be NULL. */
void targets_keep(const char *uid, const char *path, const char *query, json *status, bool then_delete);

/* Nothing more is said to this peer. What it stated still holds. */
void targets_on_down(const struct peer *peer);

/*
 * Add "backlog", the number of objects with a write to come, and "oldestSeconds"; and our part of
 * "metrics" in proto/control.h. A patch is timed from the oldest change in it until it is accepted.
 */
void targets_describe(json *out, json *metrics);
