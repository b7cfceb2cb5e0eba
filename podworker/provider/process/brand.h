/*
 * brand.h - knowing an instance's processes where no cgroup and no PID namespace holds them
 *
 * A brand is a random number that serves as the hard limit on file locks, which Linux keeps but does not
 * enforce. Every descendant inherits it, whatever becomes of its parent, session or environment. So its
 * bearers are found without any saved pid.
 */
#pragma once

#include <stdint.h>

#include "podvisor/err.h"

int64_t brand_new(void);

/* For the caller and all that it will start. */
int brand_take(int64_t brand, struct err *e);

/* Send SIGKILL to each living bearer, and count them. A number that brand_new() cannot give has none. */
int brand_kill(int64_t brand);
