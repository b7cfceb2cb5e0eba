/*
 * slot.h - a place in the tree where one child should be running
 *
 * A child that dies is started again: at once if it had lived a while, else
 * after a wait that doubles. One that leaves two pings in a row unanswered is
 * killed. Children die with the supervisor. Each change goes to the journal.
 */
#pragma once

#include <sys/queue.h>

#include "base/backoff.h"
#include "base/child.h"
#include "podvisor/clock.h"
#include "proto/ipc.h"
#include "supervisor/journal.h"

/* Between SIGTERM and SIGKILL. */
#define SLOT_PATIENCE_MS SECONDS(3)

enum slot_state {
	SLOT_EXITED,
	SLOT_STARTING,
	SLOT_RUNNING, /* it is in charge */
	SLOT_UNRESPONSIVE,
	SLOT_STOPPING,
	SLOT_BACKOFF,
	SLOT_QUEUED,
	SLOT_STATE_COUNT,
};

struct slot;

/* All but `died` may be NULL. */
struct slot_hooks {
	/* The child has ended. Is its work done, so that it needs no successor? */
	bool (*is_done)(struct slot *slot);
	/* After that, if so. It may free the slot. */
	void (*done)(struct slot *slot);
	/* The child has died unasked, and a successor is to be planned. `killed`: by another's SIGKILL. */
	void (*died)(struct slot *slot, const char *why, bool killed);
	/* May a child start now? If not, the slot is queued until slot_proceed(). */
	bool (*may_start)(struct slot *slot);
	/* Before the first three: there is no child any more, and none is queued. */
	void (*vacated)(struct slot *slot);
};

/* Zero it, set the first group, and call slot_init(). */
struct slot {
	const char *role;        /* "watcher" */
	const char *program;     /* its path; NULL: podvisor-<role>, beside us */
	const char *ping_key;    /* see PING */
	const char *options[3];  /* more arguments, or NULL */
	struct journal *journal; /* of its object, or NULL */
	bool is_urgent;          /* others wait for it, so its back-off stays short */
	const struct slot_hooks *hooks;

	enum slot_state state;
	struct child child;
	struct peer *peer;
	int64_t restarts;
	json *last_death;
	bool is_inherited; /* started before the supervisor's last exec */
	bool is_on_trial;  /* the upgrade waits to see it work */

	pid_t pid; /* of the last child, also after its end */
	bool is_wanted, is_in_charge;
	const char *asked; /* why it was told to end */
	const char *queued_for;
	unsigned unanswered;
	int64_t started_ms;
	struct backoff backoff;
	struct loop_timer timer;
	LIST_ENTRY(slot) link;
};

void slot_init(struct slot *slot);
/* No child may run. */
void slot_free(struct slot *slot);

/* Have a child running, and forgive its earlier deaths. */
void slot_start(struct slot *slot, const char *reason);
/* End the child, and start no other. */
void slot_stop(struct slot *slot, const char *reason);
/* Both, in turn. Reasons must last. */
void slot_replace(struct slot *slot, const char *reason);

/* Kill the workers and wait for their end. The loop must not run again: this is for before an exec. */
void slots_kill(bool roles_too);

/* Its turn has come. */
void slot_proceed(struct slot *slot);

/* A peer has come: whether it is this slot's child. If so, slot_of() finds the slot until slot_hung_up(). */
bool slot_connect(struct slot *slot, struct peer *peer);
struct slot *slot_of(const struct peer *peer);
void slot_hung_up(struct peer *peer);

/* The child has said something; and that it is at work. */
void slot_heard(struct slot *slot);
void slot_in_charge(struct slot *slot);

/* Ask for a PONG, without holding silence against it. */
void slot_ping(const struct slot *slot);
/* Ping the roles, or the workers. The third call that finds a child silent kills it. */
void slots_check(bool of_roles);

/* For a restart that slot_replace() is about to make; those after a death count by themselves. */
void slot_count_restart(struct slot *slot);
/* Of all workers since the supervisor's last exec, also of those that have gone. */
int64_t slots_worker_restarts(void);

bool slot_is_crash_looping(const struct slot *slot);

/* The Process of proto/control.h, as a new object. It is also what slot_inherit() takes. */
json *slot_describe(const struct slot *slot);

/* After an exec of the supervisor: go on with that child, if there is one. */
void slot_inherit(struct slot *slot, json *process);
