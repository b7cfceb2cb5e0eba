/*
 * ask.h - the gateway keeps nothing about pods: for each visit it asks the supervisor
 */
#pragma once

#include "https/visit.h"
#include "proto/ipc.h"

/* Takes the visit over. `result` is borrowed. */
typedef void ask_fn(struct visit *v, json *result, void *arg);

/* A new command of proto/control.h, to add its arguments to. */
json *ask_command(const char *name);

/*
 * Send a command, which is taken over. If it fails, the visit is refused with the
 * cause. Then, or if the caller goes, `release` (or NULL) gets arg, and fn is not called.
 */
void ask(struct visit *v, json *command, ask_fn *fn, loop_fn *release, void *arg);

/* Ask for the Sighting of the pod that segments 1 and 2 name. With a uid, it must be that one. */
void ask_for_pod(struct visit *v, const char *uid, ask_fn *fn);

/* For the connection to the supervisor. */
void ask_on_up(struct peer *supervisor);
void ask_on_message(struct peer *supervisor, const struct msg *m);
