/*
 * security.h - a container's security context, over its pod's
 */
#pragma once

#include "base/json.h"

/* The field of the container's securityContext, else the pod's; borrowed. */
json *security_field(json *pod, json *container, const char *key);

/* Where a profile of seccomp or AppArmor comes from. */
struct security_profile {
	enum { PROFILE_UNSET, PROFILE_UNCONFINED, PROFILE_DEFAULT, PROFILE_LOCALHOST } type;
	const char *name; /* of a Localhost one; borrowed, and empty if the type is unknown */
};

struct security_profile security_seccomp(json *pod, json *container);

/* By the container's field, else its annotation, else the pod's field. */
struct security_profile security_apparmor(json *pod, json *container);

bool security_is_privileged(json *container);

/* The path of apparmor_parser, to free; NULL if it is missing or the kernel does not enforce AppArmor. */
char *security_apparmor_parser(void);

/* Why the node must reject this pod: a reason, with its message in e. NULL if it need not. */
const char *security_rejection(json *pod, struct err *e);

/* runAsNonRoot: fails unless the user is known to be a number other than 0. image_user may be NULL. */
int security_check_non_root(json *pod, json *container, const char *image_user, struct err *e);
