/*
 * sources.h - the other API objects that a pod reads: ConfigMaps, Secrets and Services
 *
 * Asking for one subscribes to it, and every change to a ConfigMap or Secret
 * then wakes the step.
 * Until the first list has come the result is -EAGAIN, and e holds the
 * watcher's last error, or no text if there was none.
 */
#pragma once

#include "base/json.h"

enum source_kind { SOURCE_CONFIGMAP, SOURCE_SECRET };

/* An object in the pod's namespace, as a new value; -ENOENT if there is none. */
int sources_get(enum source_kind kind, const char *name, json **out, struct err *e);

/* Append the value of one of its keys, decoded. -ENOENT if it has no such key. */
int sources_value(json *object, const char *key, struct buf *out);

/* The Services that get variables, as a new array. */
int sources_services(bool with_namespace, json **out, struct err *e);

/* Of two results, the one to report, with its text in e: a fault, else a wait with a cause, else any wait. */
int sources_worse(int result, struct err *e, int other, const struct err *other_error);

/* Goes up whenever a ConfigMap or Secret changes. */
unsigned sources_version(void);

void sources_close(void);
