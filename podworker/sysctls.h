/*
 * sysctls.h - the kernel parameters that a pod may set in its own namespaces
 *
 * A name is spelt with dots or with slashes; the first separator tells which.
 */
#pragma once

#include "base/json.h"

/*
 * Fails unless each of the pod's is safe or matches `allowed_unsafe` (dotted names, or
 * prefixes that end in *), and lives in a namespace that the pod does not share with the host.
 */
int sysctls_check(json *pod, json *allowed_unsafe, struct err *e);

/* "net" or "ipc"; NULL if the parameter is the whole machine's. */
const char *sysctls_namespace(const char *name);

/* Its file under /proc/sys, to free. */
char *sysctls_path(const char *name);
