/*
 * operator.h - the actor runtime: one process takes one object through a state machine
 *
 * An operator is a program whose main() hands a struct op_def to op_main(). The
 * supervisor starts it once for each object, as a worker, and the runtime then:
 *
 *  1. adds the finalizer, if any, and runs the registration hook until it succeeds;
 *  2. runs states from `initial` until one completes or fails;
 *  3. on deletion leaves whatever it was doing, at once, for the `deleted` state;
 *  4. runs the deregistration hook and the destructor;
 *  5. removes the finalizer, bound to the UID, and the object's directories.
 *
 * Without a deletion the worker exits after 2, once its status has landed. The
 * machine runs again from `initial` when it is stale: when the object has changed
 * other than in its status, or a child, or something that it read from the store.
 * So a run compares what is with what should be, and does nothing twice.
 *
 * A worker may be killed at any moment. Its successor goes on in the state that
 * last waited or saved, with the record that was last given to op_save().
 * No step or hook may block; job.h is for work that does.
 *
 * If workers keep crashing during a deletion, one is started to salvage: it gets
 * no record and no spec, and must clear away whatever it finds.
 *
 * This header brings all that an operator usually needs. docs/operators.md is the guide.
 */
#pragma once

#include <podvisor/admission.h>
#include <podvisor/children.h>
#include <podvisor/clock.h>
#include <podvisor/job.h>
#include <podvisor/json.h>
#include <podvisor/log.h>
#include <podvisor/loop.h>
#include <podvisor/shared.h>
#include <podvisor/status.h>
#include <podvisor/store.h>

/* A step returns the index of the next state, one of these, or -errno with text in e to fail. */
enum {
	/*
	 * Call the step again on op_wake(), a newer manifest, an answer or the end of a job, and at other
	 * times too. An error that may pass is a wait: see op_retry().
	 */
	OP_WAIT = JOB_WAIT,
	OP_COMPLETE,
	/*
	 * Wait without a process: the worker exits, and a successor calls the step when the object changes
	 * other than in its status, when a child or something that it read does, or at op_wake_at().
	 * Only what op_save() has is kept. While a job runs, and for a node's pods, this is OP_WAIT.
	 */
	OP_SLEEP,
};

#define OP_MAX_STATES 32
#define OP_TO(state) (1u << (state))
#define OP_UNUSED __attribute__((unused)) /* for a parameter */

struct op_state {
	const char *name;
	json *(*status)(void *data); /* a new status to publish on entry; it, or its result, may be NULL */
	int (*step)(void *data, struct err *e);
	uint32_t next; /* OP_TO() of each legal successor */
};

/* Where an operator departs from the above. The pod operator has them all. */
enum {
	OP_DELETES_OBJECT = 1, /* the last act is a DELETE without grace */
	OP_FAILS_FOR_GOOD = 2, /* a machine that has failed does not run again */
	OP_STARTS_OVER = 4,    /* a successor starts at `initial`, and finds its way by its record */
};

/* Set the fields by name: later releases add more. */
struct op_def {
	const char *name;                        /* of the program, for the log: "greeter" */
	const char *api_version, *kind, *plural; /* "example.com/v1", "Greeting", "greetings" */

	const struct op_state *states;
	int state_count, initial, deleted;

	/* The rest is optional. */

	/* Such as "example.com/greeter". It keeps the object until the deleted state has run. */
	const char *finalizer;
	unsigned flags;

	/* The object's `data`. `saved` is borrowed, and NULL if nothing was saved or it cannot be read. */
	void *(*create)(json *saved);
	void (*destroy)(void *data);

	/* Read each manifest before any step sees it. -errno fails the object, unless it is being deleted. */
	int (*on_manifest)(void *data, struct err *e);
	/*
	 * Hooks return 0, OP_WAIT or -errno. A failure is reported and retried with
	 * back-off. The object is let go even while its deregistration fails.
	 */
	int (*on_register)(void *data, struct err *e);
	int (*on_deregister)(void *data, struct err *e);
	/* In the place of op_status_failed(). */
	json *(*failed_status)(void *data, const char *message);

	const struct job_def *const *jobs; /* ends with NULL */
	const struct op_webhook *webhook;

	/*
	 * Add what podvisorctl should show. Called after each round of steps, so it must be quick.
	 * A "warning" is shown unless there was a warning Event since the last transition.
	 */
	void (*describe)(void *data, json *detail);
	/* Called a few times a minute, when the process is awake anyway. */
	void (*on_ping)(void *data);
	/*
	 * The manifest is saved for a worker that finds its object gone, or a node without its API server.
	 * If that one needs some of the status: whether two manifests are alike in that part.
	 */
	bool (*statuses_agree)(json *a, json *b);
};

/* Returns the exit status. A table that is not whole, or has an unreachable state, is refused by name. */
int op_main(char **argv, const struct op_def *def);

/*
 * The latest manifest, borrowed until the step returns. Once the object is gone
 * it is the last one known, which at worst holds nothing but metadata.uid.
 */
json *op_manifest(void);
bool op_is_gone(void);
bool op_is_deleting(void);
bool op_is_salvaging(void);

/* Whether there has been a change since `initial` was last entered. For machines that never complete. */
bool op_is_stale(void);

/* The controller's `config` in the manager's file, borrowed; or NULL. Works in jobs and hooks too. */
json *op_config(void);

/* For a step to return: `next`, with a reason for podvisorctl. The text must last. */
int op_because(int next, const char *reason);

/*
 * For a step to return after an error that may pass: OP_WAIT, with a warning Event, and a call
 * again after a time that doubles from 0.5 s to a minute for as long as the state lasts.
 */
int op_retry(const char *reason, const char *format, ...) PRINTF(2, 3);

/* Have the step called again soon. The argument is ignored: this fits wherever a loop_fn is wanted. */
void op_wake(void *unused);

/* From a step: call it again by then, on clock_ms(). Lapses when the step is next called. */
void op_wake_at(int64_t due_ms);

/* From a step: publish the current state's status again when it returns. */
void op_publish(void);

/* Save the operator's record, which stays the caller's, and the state. Writes nothing if both are saved. */
int op_save(json *record, bool survive_power_loss, struct err *e);

/* An Event about the object, or about the part of it that field_path (or NULL) names. Also logged. */
void op_event(bool warning, const char *field_path, const char *reason, const char *format, ...) PRINTF(4, 5);

/* Tell podvisorctl that a part of the object, such as a container, has changed its state. */
void op_transition(const char *part, const char *from, const char *to, const char *reason);

/* These work in jobs too. The state directory survives a reboot, and the run directory does not. */
const char *op_uid(void);
const char *op_state_dir(void);
const char *op_run_dir(void);

/*
 * Whether to sync a file that is written, now, at the top of the state directory. A new object's files
 * are synced together a few seconds later, so that its start waits for no disk.
 */
bool op_should_sync(void);
