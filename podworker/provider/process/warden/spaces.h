/*
 * spaces.h - the namespaces of an instance
 *
 * Anyone but root gets the right to make them from a user namespace, in which only that user and group exist.
 */
#pragma once

#include <stdbool.h>

#include "podvisor/err.h"

/* Before the fork. With own_processes, the next child is process 1 of a new PID namespace. */
int spaces_prepare(bool own_processes, struct err *e);

/* In that child: get a mount namespace from which nothing reaches the host, with a /proc that fits. */
int spaces_enter(bool own_processes, struct err *e);

/* Try all that in children. Returns CHARGE_PROBED, with the bits of what works. */
int spaces_probe(void);
