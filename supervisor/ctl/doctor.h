/*
 * doctor.h - podvisorctl doctor: whether this machine can be a node, and if not, what to do
 *
 * It needs no supervisor, and changes nothing.
 */
#pragma once

#include "supervisor/ctl/invocation.h"

/* Returns new findings (findings.h). */
json *doctor_run(const struct invocation *call);

/* In doctor_host.c: the kernel, cgroups, overlayfs, mounts, the OCI runtime and CNI. */
void doctor_examine_host(json *findings);
