/*
 * excess.h - ends a pod that is to make room: on the nodeworker's order, or over a limit on its storage
 *
 * A pod with such limits measures itself every ten seconds, and a critical one never.
 */
#pragma once

#include "podworker/pod.h"

/* From any step. The pod may have a reason to fail afterwards, and be ending. */
void excess_step(struct pod *pod);

void excess_end(void);
