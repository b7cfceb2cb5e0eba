/*
 * exec_job.h - the helper that runs a command for a console (proto/console.h)
 *
 * No worker starts it or waits for it. It makes the streams, has the provider start the command, hands
 * the near ends over, and is the command's parent. It leaves as soon as the console does.
 */
#pragma once

#include "operator/job.h"

extern const struct job_def job_exec;
