/*
 * orphans.h - has a process that is about to be killed collect its dead children
 *
 * Otherwise they pass to the container's first process, which seldom collects
 * any, and each would hold a process id for as long as the container runs.
 */
#pragma once

#include <sys/types.h>

#include "base/json.h"

/*
 * `parent` has been sent SIGSTOP, and `children`, an array of pids, SIGKILL. It runs on under ptrace
 * until they are gone, until due_ms, or until it would make a system call that has an effect. So a shell
 * does not get to its next command. The caller must then kill it. Without ptrace nothing happens.
 */
void orphans_prevent(pid_t parent, json *children, int64_t due_ms);
