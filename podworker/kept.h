/*
 * kept.h - a pod's own copies of what it reads from the API server, for when that is away
 *
 *	kept-<kind>-<digest of the name>.json    {version, name, content}
 *
 * ConfigMaps and Services are in the pod's state directory. Secrets and tokens
 * are in its run directory, and with settings.keep_secrets in both. No copy
 * stays in memory. One of a later version is neither used nor replaced.
 *
 * The owner saves before it uses what is new, and a save that fails removes
 * the older copy. So a copy is never older than what a container has seen.
 */
#pragma once

#include "base/backoff.h"
#include "base/json.h"
#include "base/loop.h"

#define KEPT_VERSION 1

/* After this much silence a copy stands in; after that much, the lack of one is worth telling. */
#define KEPT_STAND_IN_MS 3000
#define KEPT_COMPLAIN_MS 10000

enum kept_kind { KEPT_CONFIGMAP, KEPT_SERVICES, KEPT_SECRET, KEPT_TOKEN };

/* The live content, as a new object. */
typedef json *kept_content_fn(void *arg);

/* The fields are private. */
struct kept {
	enum kept_kind kind;
	char *name, *cause;
	kept_content_fn *content;
	void *arg;
	int64_t asked_ms;
	bool has_stood_in;
	struct loop_timer retry;
	struct backoff backoff;
};

/* Call it when the API server is first asked. The name is any text, and shows in messages. */
void kept_init(struct kept *k, enum kept_kind kind, const char *name, kept_content_fn *content, void *arg);
void kept_free(struct kept *k);

/* Write the live content, if it differs. A failure is told in an Event, and tried again until it passes. */
void kept_save(struct kept *k);

/*
 * From a step, while there is no live content: the copy, as a new value.
 * `failure` is why asking failed, or NULL if there is no answer yet. Otherwise
 * -EAGAIN, and e says what the pod waits for, or is empty if it is too early.
 */
int kept_stand_in(struct kept *k, const char *failure, json **out, struct err *e);

/* FNV-1a. File names depend on it. */
uint64_t kept_digest(const char *text);

/* At a worker's start: remove the secrets that an earlier setting allowed on the disk. */
void kept_apply_settings(void);

/* When the pod will start nothing more. Free every struct kept first. */
void kept_remove_all(void);
