/*
 * exec_job.h - the helper that stands between a console (proto/console.h) and a container
 *
 * No worker starts it or waits for it. It has the provider start the command, and is its parent; or else
 * it attaches. It hands a terminal over, and relays pipes (relay.h). It leaves after the console does.
 */
#pragma once

#include "podvisor/job.h"

extern const struct job_def job_exec;
