/*
 * admission.h - answers the claims of new pods, in the order in which they come
 *
 * A pod that fits is admitted from memory. A rejection is final, so it comes only after the
 * records, the Node and the list of pods have been read again. If all that is in the pod's
 * way is in doubt, as ledger.h has it, the pod waits. So does one from the API server while
 * that does not answer. A critical pod that lacks only room preempts others instead.
 */
#pragma once

#include "proto/ipc.h"

/* Needs ledger_start() and report_start() first. */
void admission_start(void);

/* For a CLAIM, and for a peer that has gone. */
void admission_claim(struct peer *peer, const struct msg *m);
void admission_forget(const struct peer *peer);
