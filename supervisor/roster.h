/*
 * roster.h - which objects are to have a worker; private to workers.c
 *
 * It goes by the API server's list, by the files of local objects, and by what is on disk.
 */
#pragma once

#include "proto/feed.h"
#include "supervisor/workers.h"

void roster_start(const struct controller *managed);

/* What a list has of the worker's object, or NULL. */
const struct feed_object *roster_object(const struct worker *w);

bool roster_is_deleting(json *metadata);

/* A local object's name may have come free. It is looked at from the loop. */
void roster_admit_local(void);

/* These two are in workers.c. */

/* The object's worker, new if need be; NULL if it is to have none. */
struct worker *workers_admit(const char *uid, json *metadata, bool deleting);

/* metadata is NULL if the object is gone. May free the worker. */
void workers_update(struct worker *w, json *metadata);
