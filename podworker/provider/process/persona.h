/*
 * persona.h - who a host command runs as
 *
 * A node that is root can give it any user. Any other node has only its own.
 */
#pragma once

#include <stdbool.h>

#include "podvisor/json.h"

#define PERSONA_NOBODY 65534

/* Whether the container asks for it, and the node has privileges to give. */
bool persona_is_privileged(json *container);

/* Whether the container may have that user or group. Root's are only for one that is privileged. */
bool persona_may_be_user(json *container, int64_t uid);
bool persona_may_be_group(json *container, int64_t gid);
bool persona_may_join(json *container, int64_t gid);

/* Whether each command has groups that the node cannot shed. */
bool persona_inherits_groups(void);

/* Put uid, gid, groups and home into `user`, or fail for what is not allowed. May block. */
int persona_resolve(json *pod, json *container, json *user, struct err *e);
