/*
 * kinds.h - what a controller manages, owns or watches: from the manager's file to a charter's Kind
 *
 * In settings.manager it is {apiVersion, kind, namespace?, labelSelector?, fieldSelector?}, with the
 * selectors in one spelling, so that the same watch is the same query however it was written.
 */
#pragma once

#include "kube/yamlfile.h"

#define KINDS_SELECTOR_MAX 640 /* bytes of each, so that both fit a query even if every byte is escaped */

/* One mapping of the file, as a new object. `name` is what messages call it. */
int kinds_read(const struct yamlfile *file, json *mapping, const char *name, json **out, struct err *e);

/*
 * The Kind of proto/charter.h, as a new object, by the APIResourceList of its group and version, which is
 * NULL if that is not served. `namespace` (or NULL) is for a namespaced kind that names none. -ENOENT: it is
 * not served. -EINVAL: it is, but cannot be watched as the file says.
 */
int kinds_resolve(json *wanted, const char *namespace, json *resources, json **out, struct err *e);
