/*
 * report.h - the Node's status, and what workers need to know of it
 *
 * Measures the machine every ten seconds, and every second while it is not
 * ready. The status goes out when it changes, and at nodeStatusReportFrequency.
 */
#pragma once

#include "base/json.h"
#include "base/loop.h"

/* on_info is called when report_info() has changed. */
void report_start(loop_fn *on_info);

/* Measure again soon. The argument is ignored. */
void report_refresh(void *unused);

/* Publish from now on to this Node, the server's copy; NULL while there is none. */
void report_bind(json *node, const char *path, const char *query);

/* Add these to the allocatable resources from now on; a null removes one. May be NULL. */
void report_extend(json *resources);

/* The Node's spec.podCIDRs, or NULL, for the workers to know. */
void report_pod_cidrs(json *cidrs);

/* The current status as a new value, and the body of NODE_INFO, borrowed. */
json *report_status(void);
json *report_info(void);
