/*
 * sources.h - the other API objects that a pod reads: ConfigMaps, Secrets and Services
 *
 * Asking for one subscribes to it, and every change to a ConfigMap or Secret
 * then wakes the step.
 *
 * Until the first list has come, the pod's copy stands in as kept.h says. A
 * refusal is a failure like any other: it says nothing of the object, and a
 * worker that had not died would go on with what it had. Without a copy the
 * result is -EAGAIN, and e says what is awaited, or is empty if it is too early.
 */
#pragma once

#include "base/json.h"

enum source_kind { SOURCE_CONFIGMAP, SOURCE_SECRET };

/*
 * An object in the pod's namespace, as a new {kind, type?, data?, binaryData?}; -ENOENT
 * if there is none. With live_only no copy stands in, and a wait has no text.
 */
int sources_get(enum source_kind kind, const char *name, bool live_only, json **out, struct err *e);

/* Append the value of one of its keys, decoded. -ENOENT if it has no such key. */
int sources_value(json *object, const char *key, struct buf *out);

/*
 * Put each Service that gets variables into `services`, as name: {ip, ports: [{name?, port,
 * protocol}]}. A static pod waits for no list, and a standalone node has none.
 */
int sources_services(bool with_namespace, json *services, struct err *e);

/* Only subscribe. */
void sources_follow(enum source_kind kind, const char *name);
void sources_follow_services(bool with_namespace);

/* Of two results, the one to report, with its text in e: a fault, else a wait with a cause, else any wait. */
int sources_worse(int result, struct err *e, int other, const struct err *other_error);

/* Goes up whenever a ConfigMap or Secret changes. */
unsigned sources_version(void);

void sources_close(void);
