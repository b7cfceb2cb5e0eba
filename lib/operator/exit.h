/*
 * exit.h - a worker's ways out
 *
 * Each first gives the patcher a moment to take the last status and Events.
 */
#pragma once

#include "podvisor/operator.h"

/* Tell the supervisor why: a word of proto/charter.h, or NULL if the object is done with. 0: no time to wake.
 */
void exit_with_word(const char *rest, int64_t wake_at_ms);

/* For SIGTERM: say nothing, so that a successor follows. */
void exit_quietly(void *unused);

/* From then on, nothing else is done. */
bool exit_has_begun(void);

/* The supervisor has come back. */
void exit_restate(void);
