/*
 * account.h - what a worker tells the supervisor of itself, for podvisorctl; private to the runtime
 */
#pragma once

#include "podvisor/operator.h"

/* The supervisor has come back: say everything again. */
void account_restate(void);

/* The machine is in this state. The name must last; reason may be NULL. Says nothing of a repeat. */
void account_state(const char *name, const char *reason);

/* The status that the patcher has been given is new. */
void account_status(void);

/* Send the last warning since the last transition and this detail, which is taken over, if either is new. */
void account_report(json *detail);
