/*
 * claims.h - a pod's volumes that the nodeworker grants: claims, generic ephemeral and inline CSI ones
 *
 * Grants (proto/inquiry.h) are saved, so that jobs find them, a container restarts without the
 * nodeworker, and a local volume comes back after a reboot without the API server:
 *
 *	<pod's state dir>/claims.json   {version, volumes: {name: grant}}
 */
#pragma once

#include "base/json.h"

bool claims_is_kind(json *volume);

/* Borrowed; NULL if there is none yet. This works in jobs too. */
json *claims_grant(json *volume);

/*
 * From a step: 0 once it is granted, else -EAGAIN with the cause in e, which is empty while there is
 * none. `is_mounted` says that containers have it already. Each answer wakes the step.
 */
int claims_request(json *volume, bool is_mounted, struct err *e);

/* Ask for no volume any more. */
void claims_close(void);

/* From a step: 0 once none of the pod's CSI volumes is published, OP_WAIT, or -EBUSY with the cause so far.
 */
int claims_release(struct err *e);

void claims_free(void);
