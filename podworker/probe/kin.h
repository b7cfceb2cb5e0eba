/*
 * kin.h - killing a command in a container with all that it started
 *
 * It shares its cgroup with the container, so its kin are told by session and by
 * parent. Only a daemon, which has left both, is spared.
 */
#pragma once

#include <sys/types.h>

/*
 * It must not be in the session of anything that is to live, other than the caller. This blocks.
 * For the caller's own pid, and for one of 1 or less, nothing happens.
 */
void kin_kill(pid_t pid);
