/*
 * workers.h - one worker process per object
 *
 * Follows each controller's query, keeps a worker alive for each UID that it yields,
 * and hands that worker the latest manifest. A worker that has come to rest gets a
 * successor when there is more to do. Knows nothing of any particular kind.
 *
 * On a node, while no list comes, it goes by the manifests on disk. Objects from files
 * have a query of their own, and no server that would keep a name taken. So such an
 * object waits until the last one of its name, or its UID, is gone.
 */
#pragma once

#include "base/map.h"
#include "supervisor/controller.h"
#include "supervisor/seats.h"

/* Others only read it, but for the slot and `reads`. It may be freed whenever the loop runs. */
struct worker {
	struct slot slot;
	struct journal journal; /* has its names */
	const struct controller *controller;
	struct seat seat;
	struct reads *reads; /* the store's */
	char *uid_option;
	char *report; /* the last REPORT's body, or NULL */
	char *status; /* the last STATUS_COPY's */

	/* The object. */
	int64_t revision; /* a pod's generation; else see revision.h */
	int64_t wakes;    /* see proto/charter.h */
	bool deleting, gone;
	bool from_disk; /* it is to go by the saved manifest until a list comes */
	unsigned deletion_strikes;

	/* What the last process said before it left. */
	enum outcome { WORKING, COMPLETED, SLEEPING, MADE_WAY, REMOVED } outcome;
	int64_t seen_revision, seen_wakes; /* the first is -1 until one has rested */
	int64_t wake_at_ms;                /* or 0 */
	bool has_read_all;
	bool status_is_doubted;  /* the patcher may not know it */
	bool object_has_changed; /* since then */
	bool is_nudged;          /* since it started */
	bool is_put_off;         /* the alarm is for that, and not the end of a sleep */
	unsigned quick_wakes;
	struct loop_timer alarm;
};

/* Start the workers of a controller, which is kept. */
void workers_manage(struct controller *controller);

/* A node's workers over an exec of the supervisor: give the second what the first gave, or NULL. */
json *workers_bequeath(void);
void workers_inherit(const struct controller *controller, json *inherited);

/* Every struct worker, by charter_worker_name(): a pod's by its UID. */
const struct map *workers_all(void);
struct worker *workers_find(const struct controller *controller, const char *uid);

/* The latest that is known, as a new object; at worst one with nothing but the UID. */
json *workers_manifest(const struct worker *w);

/* A child of its object has changed, or something that it has read: its machine is stale. */
void workers_wake(struct worker *w, const char *reason);

/* Have its step called if it sleeps. Reasons must last, and neither function frees a worker. */
void workers_nudge(struct worker *w, const char *reason);

/* Replace its process, or run one if it is at rest. */
void workers_restart(struct worker *w, const char *reason);

/* The patcher is new: a worker at rest runs again if its object has changed, or when it does. */
void workers_doubt_statuses(void);

/* Stop the workers and start no more; but for those of objects that are deleted, unless `deletions_too`. */
void workers_stop(bool deletions_too, const char *reason);

/* For peers that are workers. */
void workers_on_up(struct peer *peer);
void workers_on_message(struct slot *slot, const struct msg *m);
