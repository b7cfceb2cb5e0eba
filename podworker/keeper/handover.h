/*
 * handover.h - a keeper becomes another program, and stays the parent of its containers
 *
 * The new program finds its containers in their files, as any successor does.
 * It inherits the listener, and the descriptors that $PODVISOR_KEEPER_HANDOVER
 * lists: the worker's connection, then FIFOs, which must never be left without
 * a holder, and parcels (parcel.h). It closes all but the first, once it has its
 * own. First it is run with HANDOVER_QUESTION, and must exit with 0.
 */
#pragma once

#include "podvisor/err.h"

#define HANDOVER_QUESTION "--takes-over=1" /* with the version of all this */

/* Only with a worker, and while the instances and the audience are settled. Returns only if it fails, and
 * nothing has changed.
 */
int handover_give(const char *program, char **argv, struct err *e);

/* At the start, with the bell and the instances started: take what was handed over, if anything. */
void handover_take(void);
