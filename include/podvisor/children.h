/*
 * children.h - making and removing the objects that a controller owns
 *
 * Call these again, with the same arguments, until they return 0 or -errno; a step can pass on whatever
 * is not 0. They return OP_WAIT until the server has accepted the change and the store shows it, and
 * also after an error that may pass, which they report and retry. Any number may be under way.
 *
 * A child has apiVersion, kind and metadata.name, and stays the caller's. It is put in the managed
 * object's namespace unless it names one, and gets that object as its owner. An object that is not
 * ours is never changed: that is -EEXIST, or a wait if it is being deleted or belongs to an earlier owner of
 * our name. *live, unless live is NULL, is the child as the store has it (store.h).
 */
#pragma once

#include <podvisor/json.h>

/* Server-side apply: make it, or make it so in the fields that are given. */
int op_apply(json *child, json **live, struct err *e);

/* Make it unless it exists, for kinds that cannot be changed, such as Pods. */
int op_create(json *child, json **live, struct err *e);

/* 0 once it is gone. The arguments are those of op_get(). */
int op_delete(const char *kind, const char *namespace, const char *name, struct err *e);
