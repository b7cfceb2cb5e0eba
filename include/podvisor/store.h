/*
 * store.h - reading the manager's store: the kinds that a controller manages, owns and watches
 *
 * A kind is named "ConfigMap", or "Greeting.example.com" where that alone is not clear. Each function
 * returns 0, OP_WAIT until the answer is there, or -errno; a step can pass on whatever is not 0.
 * Results are borrowed until the step returns. When what was read changes, the machine is stale.
 */
#pragma once

#include <podvisor/json.h>

/* *object is NULL if there is none. A NULL namespace is the managed object's, if the kind has any. */
int op_get(const char *kind, const char *namespace, const char *name, json **object, struct err *e);

/* An array, by namespace and name. A NULL namespace is any, and a NULL selector any labels. */
int op_list(const char *kind, const char *namespace, const char *label_selector, json **objects,
	    struct err *e);

/* The same for those that name the managed object in their ownerReferences. */
int op_children(const char *kind, json **objects, struct err *e);
