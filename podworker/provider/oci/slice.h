/*
 * slice.h - having systemd keep a cgroup; for jobs, since each call waits for its answer
 *
 * systemd writes its own values over a cgroup's whenever it reloads, so it must be told each limit.
 * A group is a path from the root of a hierarchy, which ends in the name of its unit.
 */
#pragma once

#include <stdint.h>

#include "podvisor/err.h"

/* Returns when the slice has its cgroups. */
int slice_start(const char *group, struct err *e);

int slice_set(const char *group, const char *property, int64_t value, struct err *e);

/* For a slice or a scope. One that systemd does not know is success. */
int slice_stop(const char *group, struct err *e);
