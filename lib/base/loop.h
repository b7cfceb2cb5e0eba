/*
 * loop.h - podvisor/loop.h, and what only a program's main() needs of it
 */
#pragma once

#include "podvisor/loop.h"

/* Block a signal and have it call fn from the loop. Call this before any thread exists. */
void loop_on_signal(int signo, loop_fn *fn, void *arg);

/* For a library that has a loop of its own: wait() returns when fd is readable or in time, at the latest. */
void loop_wait_by(void (*wait)(int fd, int timeout_ms)); /* -1: no limit */

/* Run until loop_quit(), and return the status given to it. */
int loop_run(void);
void loop_quit(int status);
