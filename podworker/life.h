/*
 * life.h - a pod's containers as small state machines, and what follows from them
 *
 * This is the whole of what a podworker remembers. It decides what may start,
 * what must be signalled and what the phase is, and does no I/O: the caller
 * reports what happened and supplies the time. Fields ending in _ms are on
 * clock_ms(), and those in _s on the wall clock.
 */
#pragma once

#include "base/backoff.h"
#include "base/json.h"
#include "proto/keeper.h"

/* Between a stop signal and SIGKILL, whatever the grace period. */
#define LIFE_MIN_GRACE_MS 2000

/* An ephemeral container runs once at most, and nothing else depends on it. */
enum container_kind {
	CONTAINER_INIT,
	CONTAINER_SIDECAR,
	CONTAINER_APP,
	CONTAINER_EPHEMERAL,
	CONTAINER_KIND_COUNT
};

struct container_names {
	const char *kind;
	const char *specs, *statuses; /* the lists that hold it, in a pod's spec and in its status */
};

enum container_state {
	CONTAINER_WAITING,
	CONTAINER_LAUNCHING, /* reported as waiting */
	CONTAINER_RUNNING,
	CONTAINER_TERMINATED, /* for good; one that will run again is waiting */
	CONTAINER_STATE_COUNT,
};

/* Its address holds until life_free(). */
struct container {
	char *name;
	size_t index; /* for life_at() */
	enum container_kind kind;
	bool has_post_start, has_pre_stop, has_startup_probe, has_readiness_probe;
	enum container_state state;
	int64_t starts;             /* instances so far, failed starts included */
	char id[KEEPER_ID_LEN + 1]; /* of the instance that has files on this node, else empty */
	json *allotted;             /* its resources; see allotment.h */
	json *facts;                /* of the newest instance; see jobs.h */
	int64_t started_s, started_ms;
	json *ended, *ended_before; /* the last two ends, each as a status's "terminated" */

	char *obstacle, *obstacle_message; /* why it could not be launched */
	struct backoff backoff;
	int64_t restart_at_ms, restart_wait_ms;

	/* Of the instance that runs. */
	bool awaits_post_start; /* reported as waiting meanwhile */
	bool awaits_startup, unready;
	int64_t kill_at_ms, stop_began_ms, signalled_ms; /* 0 until it is to stop */
	bool pre_stop_done;
	bool replaced; /* stopped for a new image or size: restarts whatever the policy */
	bool sick;     /* stopped by a probe, which is a failure whatever its exit code */
};

enum phase { PHASE_PENDING, PHASE_RUNNING, PHASE_SUCCEEDED, PHASE_FAILED, PHASE_COUNT };

struct life {
	struct container *containers; /* those that the pod was made with: init containers first, in order */
	size_t count, init_count;
	struct container **ephemeral; /* in the order in which we learnt of them */
	size_t ephemeral_count;
	enum restart_policy { RESTART_ALWAYS, RESTART_ON_FAILURE, RESTART_NEVER } policy;
	int64_t restart_cap_ms;

	size_t inits_passed;
	bool ending;            /* nothing starts any more */
	char *reason, *message; /* why it was failed as a whole */
	bool is_disrupted;      /* that was the node's doing, and not its own */
	enum phase phase;       /* never goes back */

	int64_t allotted_generation;
	bool is_resizing;     /* what is allotted is not all in force */
	char *resize_error;   /* why not; this and the next are not saved */
	json *resize_pending; /* {reason, message}, while a wish is not allotted */

	int64_t start_s, start_ms;
	char *boot_id; /* the boot in which the _ms fields count */
	bool has_sandbox;
	json *pod_ips, *host_ips;
	json *transitions; /* by condition type: {status, lastTransitionTime} */
};

extern const struct container_names container_names[CONTAINER_KIND_COUNT];
extern const char *const container_state_names[CONTAINER_STATE_COUNT];
extern const char *const phase_names[PHASE_COUNT];

/* A pod that has not started, without its ephemeral containers. */
void life_init(struct life *life, json *pod, int64_t restart_cap_ms);
void life_free(struct life *life);

/* The ephemeral container of that name, added if it is new. NULL if one of another kind has the name. */
struct container *life_add_ephemeral(struct life *life, const char *name);

/* Add those of the pod's ephemeral containers that are new, unless it has finished. */
void life_follow(struct life *life, json *pod);

/* These take in every kind, the ephemeral ones last. NULL if there is no such container. */
struct container *life_at(const struct life *life, size_t index);
struct container *life_find(const struct life *life, const char *name);

static inline size_t life_total(const struct life *life)
{
	return life->count + life->ephemeral_count;
}

/* NOLINTBEGIN(bugprone-macro-parentheses): c is the name of a variable */
#define life_each(life, c) for (struct container *c = life_at(life, 0); c; c = life_at(life, c->index + 1))
/* NOLINTEND(bugprone-macro-parentheses) */

/* A container's part of the pod's spec, borrowed. NULL if the manifest is older than the container. */
json *life_spec(const struct life *life, const struct container *c, json *pod);

static inline int64_t life_restart_count(const struct container *c)
{
	return c->starts > 0 ? c->starts - 1 : 0;
}

/* As in a container's status. */
bool life_has_started(const struct container *c);
bool life_is_ready(const struct container *c);

/* Is it this container's turn to get an image, and beyond that, to be launched? Back-off is apart. */
bool life_is_due(const struct life *life, const struct container *c);
bool life_may_launch(const struct life *life, const struct container *c);

/* Must it never be started a second time, so that a launch has to be remembered through a power loss? */
bool life_runs_once(const struct life *life, const struct container *c);

/* Does the restart policy call for another run after the last end? */
bool life_policy_restarts(const struct life *life, const struct container *c);

/* What happened to a container. JSON is taken over. */
void life_obstructed(struct container *c, const char *reason, const char *message);
void life_launching(struct container *c, const char *id);
void life_launch_undone(struct life *life, struct container *c);
void life_started(struct life *life, struct container *c, json *facts, int64_t started_s, int64_t started_ms);
void life_post_start_passed(struct life *life, struct container *c);
void life_post_start_failed(struct container *c, const char *message, int64_t kill_at_ms);
void life_startup_passed(struct life *life, struct container *c);
void life_sicken(struct container *c, int64_t kill_at_ms);
void life_exited(struct life *life, struct container *c, json *terminated, int64_t finished_ms);

/* The "terminated" of an instance whose end nobody saw, with its id if it has one. */
json *life_unknown_end(const struct container *c, const char *message);

/* Everything that ran is gone, as after a reboot. */
void life_sandbox_lost(struct life *life, int64_t now_ms);

/* Stop one container, to start it again with its new image or size. */
void life_replace(struct container *c, int64_t kill_at_ms);

/* Stop all for good. Calling it again can only bring the deadline forward. */
void life_end(struct life *life, int64_t kill_at_ms);

/* Give the pod as a whole a reason to have failed, unless it is ending already. */
void life_condemn(struct life *life, const char *reason, const char *message);

/* Is its stop signal held back for its preStop hook? */
bool life_awaits_pre_stop(const struct container *c, int64_t now_ms);

enum life_signal { LIFE_NO_SIGNAL, LIFE_STOP, LIFE_KILL };

/* The signal due now. After LIFE_STOP the caller sets signalled_ms. *next_ms is when to ask again, or 0. */
enum life_signal life_signal_due(const struct life *life, const struct container *c, int64_t now_ms,
				 int64_t *next_ms);

bool life_is_initialized(const struct life *life);
/* Have the containers done all that they will, so that the pod should end? */
bool life_is_over(const struct life *life);
bool life_anything_runs(const struct life *life);

/* Once ending with nothing running: make the phase final. */
void life_conclude(struct life *life);

static inline bool phase_is_final(enum phase phase)
{
	return phase >= PHASE_SUCCEEDED;
}
