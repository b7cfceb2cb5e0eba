/*
 * terminal.h - a new pseudo-terminal for a command
 */
#pragma once

#include <sys/types.h>

#include "podvisor/err.h"

/* The slave belongs to `owner`. Neither end becomes our controlling terminal. */
int terminal_make_pair(uid_t owner, int *master, int *slave, struct err *e);
