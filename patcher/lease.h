/*
 * lease.h - the node's heartbeat
 *
 * The Lease is renewed every quarter of settings.lease_seconds, and created if
 * it is missing. It takes no turn at the sender, so nothing can hold it up.
 */
#pragma once

#include "proto/ipc.h"

/* The LEASE message. Renewing goes on if the nodeworker does not. */
void lease_on_message(const struct msg *m);

/* When it was last renewed, on clock_ms(); else 0. */
int64_t lease_renewed_ms(void);

/* The Node that owns the Lease; NULL until the first message. */
const char *lease_node_uid(void);
