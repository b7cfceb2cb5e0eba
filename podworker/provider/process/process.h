/*
 * process.h - the provider that runs a container's command on the host
 *
 * docs/process-provider.md says what a pod gets. charge.h has the way to the warden, which does the running.
 */
#pragma once

#include "podvisor/provider.h"

extern const struct provider process_provider;

/* In fields.c. */
extern const struct provider_fields process_fields[];
void process_check(json *pod, json *container, json *ignored, json *refused);
