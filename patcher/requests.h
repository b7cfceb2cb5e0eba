/*
 * requests.h - single requests on behalf of another process
 *
 * Each is tried once and answered once. Bodies may hold tokens, so neither
 * they nor the server's complaints about them are logged. The sender gets 32 of
 * a caller's at a time, so that one with thousands holds up no other.
 */
#pragma once

#include "proto/ipc.h"

/* The REQUEST message. One with the id of an unanswered request takes its place. */
void requests_on_message(struct peer *peer, const struct msg *m);

/* Answer it with this error instead. */
void requests_refuse(struct peer *peer, const struct msg *m, const char *error);

/* Abandon this peer's requests. */
void requests_on_down(const struct peer *peer);
