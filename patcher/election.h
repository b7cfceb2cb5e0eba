/*
 * election.h - a manager's part in the election of a leader
 *
 * It speaks for a candidate (candidate.h), tells the supervisor how things stand, and lets the sender
 * write only during our term. Its own requests take no turn at the sender. A patcher whose term is over
 * exits, so that nothing that it was told as the leader is written later.
 */
#pragma once

#include "proto/ipc.h"

/* Does nothing unless the manager's file asks for an election. */
void election_start(struct peer *supervisor);

/* The supervisor has connected. */
void election_restate(struct peer *supervisor);

/* The RESIGN message. Pending writes get 0.3 s, and the Lease is released once none is in flight. */
void election_resign(void);
bool election_is_resigning(void);

/* Why the last request for the Lease failed, or NULL. */
const char *election_error(void);
