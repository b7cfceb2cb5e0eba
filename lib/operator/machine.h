/*
 * machine.h - steps 1 to 4 of operator.h, without I/O or a clock
 *
 * Fill in def, data and effects, zero the rest, and call machine_run() whenever
 * something may have changed.
 */
#pragma once

#include "base/backoff.h"
#include "podvisor/operator.h"

enum machine_stage {
	MACHINE_REGISTERING,
	MACHINE_STEPPING,
	MACHINE_COMPLETED, /* at rest until deletion */
	MACHINE_DEREGISTERING,
	MACHINE_FINISHED,
};

struct machine_effects {
	void (*entered)(const struct op_state *state);
	void (*failed)(const char *message);
	void (*hook_failed)(const char *reason, const char *message);
	void (*wake_at)(int64_t due_ms);
};

struct machine {
	const struct op_def *def;
	void *data;
	const struct machine_effects *effects;

	enum machine_stage stage;
	int state;    /* meaningful once registered or deleting */
	bool resumes; /* set this, `state` and perhaps `deleting` to go on from there after registration */
	bool registered, deleting, failed;
	bool sleeps; /* its step has just said so */
	struct backoff backoff;
	int64_t retry_at_ms;
};

/* Go as far as is possible now. `deleting` takes effect once, and cannot be taken back. */
void machine_run(struct machine *m, bool deleting, int64_t now_ms);

/* End the states: with a failure, unless that is NULL. */
void machine_end(struct machine *m, const char *failure);

/* Have one that has completed begin again. The registration hook runs only if it has not succeeded yet. */
void machine_rewind(struct machine *m);

/* May the object be deleted? A deregistration that has failed does not hold it. */
bool machine_may_let_go(const struct machine *m);
