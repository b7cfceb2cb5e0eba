/*
 * reply.h - recognising a plain answer to an HTTP probe
 *
 * This is no HTTP parser. Whatever is unusual, a redirect included, is left to the prober's libcurl.
 */
#pragma once

#include <stdbool.h>

#include "base/buf.h"

enum { REPLY_UNUSUAL = -1, REPLY_INCOMPLETE = 0 };

/* One of those, or the status of a reply whose body has come as far as it is read. */
int reply_status(const struct buf *received, bool has_ended);
