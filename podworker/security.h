/*
 * security.h - a container's security context, over its pod's
 */
#pragma once

#include "base/json.h"

/* The field of the container's securityContext, else the pod's; borrowed. */
json *security_field(json *pod, json *container, const char *key);

/* runAsNonRoot: fails unless the user is known to be a number other than 0. image_user may be NULL. */
int security_check_non_root(json *pod, json *container, const char *image_user, struct err *e);
