/*
 * seccomp.h - which filter of system calls a container gets
 *
 * A Localhost profile is a file of 1 MiB at most below <root dir>/seccomp, in the form
 * of the OCI runtime specification's linux.seccomp. No name or link leads out of there.
 */
#pragma once

#include "base/json.h"

/* Sets *out to a new linux.seccomp, or to NULL for none. `capabilities` has the container's "CAP_" names. */
int seccomp_resolve(json *pod, json *container, json *capabilities, json **out, struct err *e);
