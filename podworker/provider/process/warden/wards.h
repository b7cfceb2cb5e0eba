/*
 * wards.h - the commands in a warden's care: the container's own, and those that callers ask for
 */
#pragma once

#include "podvisor/json.h"
#include "proto/ends.h"

/* Start the container's command. Each stream that is absent is /dev/null, unless there is a terminal. */
int wards_start(json *charge, const struct ends *streams, struct err *e);

/* Serve callers until that command ends, then kill all other descendants. Returns its code. */
int wards_keep(int listener);
