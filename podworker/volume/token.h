/*
 * token.h - service account tokens, bound to the pod
 *
 * Asking for one has it requested, and renewed from then on: at four fifths of
 * its life, or after a day. A failed request is tried again, and the old token
 * stands meanwhile. A new token or error wakes the step.
 */
#pragma once

#include "base/json.h"

/* Append the token for a serviceAccountToken projection. -EAGAIN, as in sources.h, until there is one. */
int tokens_get(json *projection, struct buf *out, struct err *e);

/* Goes up with every new token. */
unsigned tokens_version(void);

void tokens_close(void);
