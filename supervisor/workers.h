/*
 * workers.h - one worker process per object
 *
 * Follows a query, keeps a worker alive for each UID that it yields, and hands
 * that worker the latest manifest. While no list comes, it goes by the manifests
 * on disk. Knows nothing of any particular kind.
 *
 * Objects from files have a query of their own, and no server that would keep a name
 * taken. So such an object waits until the last one of its name, or its UID, is gone.
 */
#pragma once

#include "base/map.h"
#include "supervisor/slot.h"

struct controller {
	const char *role;   /* of the worker: "podworker" */
	const char *plural; /* names its directories, as in its struct op_def */
	const char *query;  /* see feed.h; NULL without an API server */
	const char *local_query;
	bool (*is_local)(const char *uid);
	bool (*is_mirror)(json *metadata);     /* it only stands for a local object, and gets no worker */
	bool (*was_rejected)(const char *uid); /* by its record; a local object then gets another try */
};

/* Others only read it, but for the slot. It may be freed whenever the loop runs. */
struct worker {
	struct slot slot;
	struct journal journal; /* has its names */
	char *uid_option;
	char *report; /* the last REPORT's body, or NULL */
	char *status; /* the last STATUS_COPY's */

	/* The object. */
	int64_t generation;
	bool deleting, gone;
	bool from_disk; /* it is to go by the saved manifest until a list comes */
	unsigned deletion_strikes;

	/* What the last process said before it left. */
	enum outcome { WORKING, COMPLETED, REMOVED } outcome;
	int64_t completed_generation;
	bool status_is_doubted;  /* the patcher may not know it */
	bool object_has_changed; /* since then */
};

/* The controller is kept. `inherited` is what workers_bequeath() gave before an exec, or NULL. */
void workers_start(const struct controller *controller, json *inherited);
json *workers_bequeath(void);

/* Every struct worker, by UID. */
const struct map *workers_all(void);

/* The latest that is known, as a new object; at worst one with nothing but the UID. */
json *workers_manifest(const struct worker *w);

/* Replace its process, or run one if it has completed. */
void workers_restart(struct worker *w, const char *reason);

/* The patcher is new: a worker that has completed runs again if its object has changed, or when it does. */
void workers_doubt_statuses(void);

/* Stop the workers and start no more; but for those of objects that are deleted, unless `deletions_too`. */
void workers_stop(bool deletions_too, const char *reason);

/* For peers that are workers. */
void workers_on_up(struct peer *peer);
void workers_on_message(struct slot *slot, const struct msg *m);
