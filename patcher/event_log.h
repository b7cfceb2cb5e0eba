/*
 * event_log.h - the Events of late: counted together, rationed and bounded
 *
 * Equal Events make one record with a count. Each object may cause 25 writes of
 * each type at once, then one per 5 minutes; beyond that a repeat is still
 * counted, for the next write, and a new Event is dropped. At most 1024 records
 * are kept, each for 15 minutes after it last happened.
 *
 * The caller supplies the time. Nothing here does I/O or logs.
 */
#pragma once

#include "base/json.h"
#include "base/map.h"

#define EVENT_RECORDS_MAX 1024
#define EVENT_MESSAGE_MAX 1024 /* bytes; the rest is cut */
#define EVENT_BURST 25
#define EVENT_REFILL_MS (5 * 60 * INT64_C(1000))
#define EVENT_KEEP_MS (15 * 60 * INT64_C(1000))

struct event_record {
	char *text; /* {involvedObject, type, reason, message, reportingComponent?}, which identifies it */
	char *name, *namespace;
	int64_t count, first_s, last_s;
	int64_t last_ms;
	bool created; /* on the server; the caller's to set */
};

/* A zeroed struct is empty. */
struct event_log {
	struct map records; /* by text, the least recent first */
	struct map unsent;  /* those of them that need a write, in order; the caller takes them out */
	struct map rations;
	int64_t last_name_ns;
};

/* Note the body of an EVENT message. Returns 0, -EINVAL if it is malformed, or -EBUSY if over the ration. */
int event_log_add(struct event_log *log, json *message, int64_t now_ms, int64_t wall_ns);

/* Forget what is old, unless an outage has kept it unsent. Returns whether anything is left. */
bool event_log_expire(struct event_log *log, int64_t now_ms);

/*
 * The core/v1 Event to create, or the patch that brings it up to date if it is `created`. `instance`
 * is the node's name or, for an Event of a controller, the manager's identity.
 */
json *event_log_body(const struct event_record *record, const char *instance);
