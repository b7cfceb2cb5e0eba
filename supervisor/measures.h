/*
 * measures.h - the node's figures, for the gateway's /metrics
 */
#pragma once

#include "supervisor/slot.h"

/* Every message of a worker's passes here, so that its pod's start is timed. */
void measures_on_message(struct journal *journal, const struct msg *m);

/* Whether a pod's status says that each of its containers runs, or has run. */
bool measures_have_all_started(json *status);

/* The result of the command "metrics", as a new object. Of the roles it has what roles_ask() got. */
json *measures_describe(void);
