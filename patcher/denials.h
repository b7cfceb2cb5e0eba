/*
 * denials.h - the rights that RBAC has lately denied a manager
 *
 * Each is logged when it is first missed, however many objects need it. It is forgotten when a request
 * that needs it succeeds, or when none has been denied for 2 minutes. At most 64 are kept.
 */
#pragma once

#include "kube/rest.h"

/* Call it with every reply. */
void denials_note(const struct rest_reply *reply);

/* Add a sentence about each to an array. */
void denials_describe(json *out);
