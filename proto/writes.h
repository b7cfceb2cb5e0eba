/*
 * writes.h - asking the patcher to write to the API server
 *
 * A process manages one object. Its status and its deletion are stated again
 * whenever the patcher comes back, and the patcher retries them until they
 * land. Nothing here waits, and all JSON stays the caller's.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"
#include "podvisor/request.h"

/*
 * Name our object: its API path, and the feed query in which the patcher finds
 * the server's copy. on_progress (or NULL) is called when a write has landed.
 */
void writes_bind(const char *uid, const char *path, const char *query, loop_fn *on_progress, void *arg);

/* Before that, for a manager's worker: its controller, and whether the kind lacks a status subresource. */
void writes_identify(const char *controller, bool status_in_place);

/*
 * The whole of what we own in the object's status; the patcher keeps the server
 * that way. Keys that are left out are not ours, a null removes its key, and
 * lists are replaced. Objects merge by key, and "conditions" by type; of a pod's,
 * {type, "$patch": "delete"} removes one. A status equal to the last is not sent again, and gives false.
 */
bool writes_status(json *status);
bool writes_status_landed(void);
/*
 * Under a manager, a status also counts as landed if the server refuses it or drops part of it. Then
 * this is the patcher's {time, reason, message} about the last one, borrowed; else NULL.
 */
json *writes_status_warning(void);
/* The last one as JSON text, or NULL. */
const char *writes_last_status(void);

/* Delete the object with no grace period, bound to its UID, once the status has landed. */
void writes_delete(void);
bool writes_delete_landed(void);

/* An Event about `involved`, an ObjectReference. Repeats are counted; Events may be lost. */
void writes_event(json *involved, bool warning, const char *reason, const char *message);

/* The same about an object, or the part of it that field_path (or NULL) names; and about this node. */
void writes_object_event(json *object, const char *field_path, bool warning, const char *reason,
			 const char *message);
void writes_node_event(bool warning, const char *reason, const char *message);

/* Have the Lease of this node renewed from now on. */
void writes_lease(const char *node_name, const char *node_uid);

/* Whether a status or a request is still unanswered. */
bool writes_are_under_way(void);

/* Call fn once the patcher has everything sent so far. */
void writes_flush(loop_fn *fn, void *arg);
