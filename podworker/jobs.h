/*
 * jobs.h - the blocking work of a pod, each piece safe to run again
 *
 * Every input holds "pod", the manifest as choice_pod() has it.
 */
#pragma once

#include "podvisor/job.h"

/* {hostIPs, node} -> {ips, warnings}. Clears away whatever an earlier try or boot left. */
extern const struct job_def job_sandbox_up;

/* Kills and removes every instance, then the sandbox. */
extern const struct job_def job_sandbox_down;

/*
 * {id, attempt, container, process, image, target?, grants?} -> {warnings}: makes an instance and, last, the
 * keeper's order. Beside that goes facts.json, which the life keeps:
 * {containerID, specImage, image, imageID, resources, stopSignal, user, unenforced}.
 */
extern const struct job_def job_prepare;

/* {instances}: as for a provider's resize(). */
extern const struct job_def job_resize;

/* {id}: removes one instance. */
extern const struct job_def job_remove;

/* {first, payloads, only?}: see volume/mounts.h. */
extern const struct job_def job_volumes;

/* Unmounts and removes the volumes; job_purge removes the logs too. */
extern const struct job_def job_release, job_purge;

extern const struct job_def *const pod_jobs[];

/* In the worker: a new input with the manifest in it. */
json *jobs_input(void);
