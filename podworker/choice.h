/*
 * choice.h - which provider a pod has
 *
 * A pod without a runtimeClassName has the default, and nothing is saved. For any other,
 * the choice is saved before anything is made, where the worker, its successors and
 * every job find it without the pod's spec or the API server:
 *
 *	<pod's state dir>/provider.json  {version, entry, base?, flags, volumeRoot?}
 *
 * While there is no choice, or the chosen provider cannot be loaded, a stand-in takes its
 * place. That starts nothing, and clears away what the provider's base, or else the default, would.
 */
#pragma once

#include "base/json.h"
#include "podvisor/provider.h"

/* These work in jobs too. */
const struct provider *choice_provider(void);
const char *choice_volume_root(void);                               /* NULL: the usual one */
pid_t choice_exec(const struct provider_exec *exec, struct err *e); /* fails if the provider has no exec */

/* The worker's first call, with the pod's record or NULL; and what it must add to each that it saves. */
void choice_begin(json *record);
void choice_mark(json *record);

/* From a step: choose, if that is still to do. An answer that was awaited wakes the step. */
void choice_step(void);

/* Whether choice_provider() is the real one. */
bool choice_is_loaded(void);

/* Why nothing new may start, borrowed: "" while that may pass unnoticed, and NULL if there is no reason. */
const char *choice_obstacle(void);
/* The same for a sandbox, which also waits for the provider to set the node up. */
const char *choice_sandbox_obstacle(void);

/* A pod as providers and jobs get it, with spec.hostNetwork where that is implied. Lasts until the next. */
json *choice_as_seen(json *pod);
json *choice_pod(void); /* that, of the manifest */
bool choice_has_host_network(void);

void choice_end(void);
