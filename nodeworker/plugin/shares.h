/*
 * shares.h - which devices each container has, as stored with its pod
 *
 *	<pod's state dir>/devices.json
 *	{version, containers: {name: {isLasting, resources: {name: {ids, grant?, bootId?, needsPreStart?}}}}}
 *
 * A device is taken for as long as its pod holds room on the node (ledger.h). Within a pod, that of an
 * ordinary init container may go to the containers after it.
 */
#pragma once

#include "base/json.h"

/* A new object, which is empty for a pod that has none. NULL if the file is of a later release. */
json *shares_load(const char *uid, struct err *e);
int shares_save(const char *uid, json *shares, struct err *e);

/* One container's share of a resource, made if absent. Borrowed. */
json *shares_of(json *shares, const char *container, const char *resource);

/*
 * What a container can have of `devices`, {id: is healthy}, as a new {required, available}: first its pod's
 * own that it may use again, and then those and all that are free. `others` are other pods' shares.
 */
json *shares_choices(json *shares, json *others, const char *container, const char *resource, json *devices);

/* The shares of the pods that hold room, but for one: a new array. */
json *shares_of_others(const char *uid);
