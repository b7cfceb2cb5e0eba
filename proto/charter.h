/*
 * charter.h - what a manager's processes know of its controllers
 *
 * settings.manager is the manager's file, checked, with every default filled in:
 *
 *	{name, namespace, identity, election?: {namespace, name, leaseMs, renewMs, retryMs},
 *	 controllers: [{name, program, maxWorkers, config?, manages, owns, watches, operator, webhook?}]}
 *
 * `operator` is what `PROGRAM --describe` prints: {version, name, apiVersion, kind, plural, finalizer?,
 * webhook?: {secret, deletes}}. `webhook` is {address, port, secret, service}. Once the API server serves
 * all of a controller's kinds, and before it has a worker, the supervisor writes
 * <run dir>/charters/<name>.json:
 *
 *	Charter  {version, name, config?, manages: Kind, owns: [Kind], watches: [Kind]}
 *	Kind     {apiVersion, kind, plural, namespaced, hasStatus, query}
 *
 * hasStatus: it has a status subresource. query is as in feed.h, and the same text for the same watch.
 *
 * Such a controller's worker is started with --controller=NAME, and is told of its object by BRIEF, which
 * has null once it is gone. `revision` changes with all of it but its status. `wakes` counts the changes to
 * its children and to what it has read, and `woken` says that no earlier worker has seen the last of those.
 * `first` says that none has left a record of its run under this supervisor.
 * Its WORKER_DONE has the revision as `generation`, and {wakes, rest, wakeAtMs?, whole, stepping}: rest is
 * one of the words below, and `whole` says that it has made all the reads of a run itself. One that makes
 * way has left such a record only if it was `stepping`.
 */
#pragma once

#include "base/json.h"

#define CHARTER_VERSION 1

/* `podvisor FLAG FILE [NAMESPACE]` prints settings.manager without its identity, for other programs. */
#define CHARTER_PRINT_FLAG "--describe-manager"

#define REST_COMPLETED "completed"
#define REST_SLEEPS "sleeps"
#define REST_MAKES_WAY "makesWay"

/* The version is added here. */
int charter_save(json *charter, struct err *e);
int charter_load(const char *name, json **out, struct err *e);

/* Whether we are a manager one of whose operators has an admission hook. */
bool charter_has_webhooks(void);

/* Where a controller's objects have their directories, within the state and the run directory; to free. */
char *charter_home(const char *name);

/* A worker's name among peers, to free. controller is NULL for a node's pods. */
char *charter_worker_name(const char *controller, const char *uid);
