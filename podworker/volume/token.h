/*
 * token.h - service account tokens, bound to the pod
 *
 * Asking for one has it requested, and renewed from then on: at four fifths of
 * its life, or after a day. A failed request is tried again, and the old token
 * stands meanwhile. A new token or error wakes the step.
 *
 * Until a worker's first token has come, the pod's copy stands in as kept.h
 * says, expired or not. But not after a refusal such as 403 or 404, by which
 * the server says that this pod is to have none. A 401 is only about the node.
 */
#pragma once

#include "base/json.h"

/* Append the token for a serviceAccountToken projection. -EAGAIN and live_only are as in sources.h. */
int tokens_get(json *projection, bool live_only, struct buf *out, struct err *e);

/* Goes up with every new token. */
unsigned tokens_version(void);

void tokens_close(void);
