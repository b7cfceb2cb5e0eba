/*
 * job.h - the runtime's side of podvisor/job.h
 */
#pragma once

#include "podvisor/job.h"

/* Be the job of that name. Returns the exit status. */
int job_main(const struct job_def *const *jobs, const char *name);

/* Whether a job of this process is under way. */
bool job_any_runs(void);
