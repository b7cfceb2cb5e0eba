/*
 * reading.h - the worker's side of the store's messages (proto/reads.h); private to the runtime
 *
 * A question that was once asked stays answered, with the latest, until the next run begins.
 */
#pragma once

#include "podvisor/operator.h"

/*
 * The question is a READ's body but for apiVersion and kind, which are added to it from the charter's Kind.
 * Returns 0, OP_WAIT or -errno. The array is borrowed until the loop runs again.
 */
int reading_ask(json *kind, json *question, json **objects, struct err *e);

/* The same for one object, which is NULL if there is none. The namespace is NULL for a cluster's kind. */
int reading_get(json *kind, const char *namespace, const char *name, json **object, struct err *e);

/* The charter, for a process that may read: a worker of a manager's controller. */
int reading_charter(json **charter, struct err *e);
