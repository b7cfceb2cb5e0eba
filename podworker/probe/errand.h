/*
 * errand.h - an action that needs a process: a command, or a request by the prober
 *
 * It runs as a job that no successor of the worker waits for. Errands of one name
 * take turns, by a lock on <instance's directory>/<name>/. A hook's outcome is
 * kept there in outcome.json, {version, outcome}, so that a successor that asks
 * again learns it, and the hook runs again only if its own job was killed.
 */
#pragma once

#include "podvisor/job.h"

/* {id, name, action, once} -> {outcome} */
extern const struct job_def job_errand;

void errand_start(struct job *job, const char *id, const char *name, json *action, bool once);
