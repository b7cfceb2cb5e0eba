/*
 * declared.h - finding a kind in a controller's charter (proto/charter.h), and naming an object of it
 *
 * Nothing here does I/O. What is found is borrowed from the charter.
 */
#pragma once

#include "podvisor/json.h"

/* `name` is as in store.h. With `owned`, only the kinds that the controller owns count. */
int declared_kind(json *charter, const char *name, bool owned, json **kind, struct err *e);

/* The owned kind that has this object's apiVersion and kind. */
int declared_kind_of(json *charter, json *object, json **kind, struct err *e);

/* Fails if no mention of that kind takes in that namespace, since all in it would read as absent. */
int declared_reach(json *charter, json *kind, const char *namespace, struct err *e);

/* Check a namespace, which may be NULL, for that kind. An empty one becomes NULL. */
int declared_scope(json *kind, const char **namespace, struct err *e);

/* The same for one object: check its name too, and let the namespace default to that of `managed`. */
int declared_place(json *kind, json *managed, const char **namespace, const char *name, struct err *e);
