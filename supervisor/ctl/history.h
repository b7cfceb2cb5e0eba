/*
 * history.h - the `events` command
 */
#pragma once

#include "supervisor/ctl/invocation.h"

enum outcome history_run(const struct invocation *call);

/* Say on standard error what may be lost between two results of "events". */
void history_tell_of_gaps(json *previous, json *result);
