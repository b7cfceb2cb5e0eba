/*
 * amounts.h - what a pod as a whole requests or is limited to
 */
#pragma once

#include "base/json.h"

/*
 * The most that its containers need at one time, plus its overhead: CPU in
 * thousandths, the rest in units. A limit is 0, for none, unless every container has one.
 */
int64_t amounts_request(json *pod, const char *resource);
int64_t amounts_limit(json *pod, const char *resource);
