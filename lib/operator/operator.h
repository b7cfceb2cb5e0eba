/*
 * operator.h - the actor runtime: one process takes one object through a state machine
 *
 * A worker's main() hands a struct op_def to op_main(), which then:
 *
 *  1. runs the registration hook until it succeeds;
 *  2. runs states from `initial` until one completes or fails;
 *  3. on deletion leaves whatever it was doing, at once, for the `deleted` state;
 *  4. runs the deregistration hook and the destructor;
 *  5. has the object deleted, bound to its UID, and removes its directories.
 *
 * Without a deletion the worker exits after 2, once its status has landed. It
 * runs again if the object is deleted or, unless it failed, its generation changes.
 *
 * A worker may be killed at any moment. Its successor gets what was last given
 * to op_save() and starts at 1, so a state must look at what is already done.
 * No step or hook may block; job.h is for work that does.
 *
 * While the API server is away, a worker may be given the manifest that it last
 * saved, whose status is stale. It runs only if its record is whole.
 *
 * If workers keep crashing during a deletion, one is started to salvage: it gets
 * no record and no spec, and must clear away whatever it finds.
 */
#pragma once

#include "base/json.h"
#include "operator/job.h"

/*
 * A step returns the index of the next state, one of these, or -errno with text
 * in e to fail for good. An error that may pass is a wait. A step that waits is
 * called again on op_wake(), a newer manifest or the end of a job, and at other
 * times too.
 */
enum { OP_MAX_STATES = 32, OP_WAIT = JOB_WAIT, OP_COMPLETE };

#define OP_TO(state) (1u << (state))

struct op_state {
	const char *name;
	json *(*status)(void *data); /* a new status to publish on entry; it, or its result, may be NULL */
	int (*step)(void *data, struct err *e);
	uint32_t next; /* OP_TO() of each legal successor */
};

struct op_def {
	const char *program;      /* "podworker" */
	const char *api, *plural; /* "/api/v1", "pods" */

	const struct op_state *states;
	int state_count, initial, deleted;

	/* `saved` is borrowed, and NULL if nothing was saved or it cannot be read. */
	void *(*create)(json *saved);
	void (*destroy)(void *data);

	/* The rest is optional. */
	void (*on_manifest)(void *data);
	/* If the object needs some of its status to run: whether two manifests are alike in that. */
	bool (*statuses_agree)(json *a, json *b);
	/* Called a few times a minute, when the process is awake anyway. */
	void (*on_ping)(void *data);
	/*
	 * Add what podvisorctl should show. Called after each round of steps, so it must be quick.
	 * A "warning" is shown unless there was a warning Event since the last transition.
	 */
	void (*describe)(void *data, json *detail);
	/*
	 * Hooks return 0, OP_WAIT or -errno. A failure is reported and retried with
	 * back-off. The object is deleted even while its deregistration fails.
	 */
	int (*on_register)(void *data, struct err *e);
	int (*on_deregister)(void *data, struct err *e);
	json *(*failed_status)(void *data, const char *message);
	const struct job_def *const *jobs; /* ends with NULL */
};

/* Returns the exit status. A table with an unreachable state is refused, by name. */
int op_main(char **argv, const struct op_def *def);

/*
 * The latest manifest, borrowed until the step returns. Once the object is gone
 * it is the last one known, which at worst holds nothing but metadata.uid.
 */
json *op_manifest(void);
bool op_is_gone(void);
bool op_is_deleting(void);
bool op_is_salvaging(void);

/* For a step to return: `next`, with a reason for podvisorctl. The text must last. */
int op_because(int next, const char *reason);

/* Tell podvisorctl that a container has changed its state. */
void op_transition(const char *container, const char *from, const char *to, const char *reason);

/* Have the step called again soon. The argument is ignored: this fits wherever a loop_fn is wanted. */
void op_wake(void *unused);

/* From a step: call it again by then, on clock_ms(). Lapses when the step is next called. */
void op_wake_at(int64_t due_ms);

/* From a step: publish the current state's status again when it returns. */
void op_publish(void);

/* Save the operator's record, which stays the caller's. Writes nothing if it is unchanged. */
int op_save(json *record, bool survive_power_loss, struct err *e);

/*
 * How to write, now, a file at the top of the state directory. A new object's
 * files are synced together a few seconds later, so that its start waits for
 * no disk. From then on each write is durable.
 */
enum file_manner op_disk_manner(void);

/* An Event about the object, or about the part of it that field_path (or NULL) names. Also logged. */
void op_event(bool warning, const char *field_path, const char *reason, const char *format, ...) PRINTF(4, 5);

/* These work in jobs too. The state directory survives a reboot, and the run directory does not. */
const char *op_uid(void);
const char *op_state_dir(void);
const char *op_run_dir(void);
