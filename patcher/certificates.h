/*
 * certificates.h - keeps the node in certificates: when to ask for one, and telling of failure
 *
 * The joiner (proto/joiner.h) does the asking. A certificate is renewed at 70 to 90 % of its life.
 */
#pragma once

#include "proto/ipc.h"

void certificates_start(void);

/* For the Node's STATUS: a serving certificate must name its addresses. */
void certificates_on_node_status(const struct msg *m);

/* Append what stands in the way, as text. */
void certificates_describe(json *faults);
