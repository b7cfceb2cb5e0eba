/*
 * roster.h - which objects are to have a worker; private to workers.c
 *
 * It goes by the API server's list, by the files of local objects, and by what is on disk.
 */
#pragma once

#include "proto/feed.h"
#include "supervisor/workers.h"

struct roster *roster_start(const struct controller *controller);

/* What a list has of the worker's object, or NULL. */
const struct feed_object *roster_object(const struct worker *w);

bool roster_is_deleting(json *metadata);
bool roster_is_local(const struct controller *controller, const char *uid);

/* Whether the first list is still to be completed. */
bool roster_is_early(const struct roster *roster);

/* A worker has been freed, so that its name or its UID can have another. */
void roster_on_vacancy(struct roster *roster, const char *uid);

/* These two are in workers.c. */

/* The object's worker, new if need be; NULL if it is to have none. */
struct worker *workers_admit(const struct controller *controller, const char *uid, json *metadata,
			     bool deleting);

/* manifest is NULL if the object is gone. May free the worker. */
void workers_update(struct worker *w, json *manifest);
