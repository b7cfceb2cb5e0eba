/*
 * job.h - blocking work in a child of the worker
 *
 * A job is a function that the worker's own program runs in a new process, with
 * JSON in and out. It outlives a killed worker, and holds the object's lock, so
 * that the next worker waits for it instead of racing it. A job may itself be
 * killed at any point: it must be safe to run again.
 */
#pragma once

#include <podvisor/json.h>

enum { JOB_WAIT = 100 };

struct job_def {
	const char *name;
	int (*run)(json *input, json *output, struct err *e);
	unsigned limit_s; /* then it is killed, with all that it started; 0: none */
	bool unlocked;    /* no successor waits for it, so it must not touch what other jobs do */
};

/* A zeroed struct is idle. */
struct job {
	const struct job_def *def; /* NULL while idle */
	json *output;              /* of the last run, or its error */
	struct job_run *run;       /* private */
};

/* From a step: may it start now? Not while it runs, nor during the back-off after a failure. */
bool job_may_start(struct job *job);

/* Start it, taking over the input. Its end wakes the step. */
void job_start(struct job *job, const struct job_def *def, json *input);

/* JOB_WAIT unless a run has ended. Then, once: 0 with job->output set, or -errno. */
int job_result(struct job *job, struct err *e);

static inline bool job_is_idle(const struct job *job)
{
	return !job->def;
}

/* From a step that has lost interest: give it two seconds, then kill it. True once it is idle. */
bool job_abandon(struct job *job);

/* Kill it now, with all that it started, and free it. */
void job_cancel(struct job *job);

void job_free(struct job *job);

/* In a job: replace its time limit by one that counts from now. */
void job_set_limit(unsigned seconds);
