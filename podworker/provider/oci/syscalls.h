/*
 * syscalls.h - the RuntimeDefault seccomp profile
 *
 * It allows what ordinary programs use, and what the container's capabilities are for. A call
 * that it forbids fails with EPERM. One that it, or the runtime's libseccomp, has never heard
 * of fails with ENOSYS, so that a newer libc falls back to an older call.
 */
#pragma once

#include "base/json.h"

/* A new linux.seccomp, for an array of "CAP_" names and an architecture as in kube/platform.h. */
json *syscalls_default_profile(json *capabilities, const char *architecture);
