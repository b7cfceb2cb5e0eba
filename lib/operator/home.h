/*
 * home.h - what the runtime keeps on disk for one object; for it and the supervisor
 *
 *	<run dir>/<plural>/<uid>/                 locked by the worker and its jobs
 *	<state dir>/<plural>/<uid>/record.json    {version, completed?, failed?, status?, data}
 *	<state dir>/<plural>/<uid>/manifest.json  {version, manifest}
 */
#pragma once

#include "base/json.h"
#include "podvisor/operator.h"

#define HOME_VERSION 1

struct home_record {
	json *data;        /* the operator's; may be NULL */
	json *status;      /* the last, of a machine that has completed; may be NULL */
	int64_t completed; /* the generation at which the machine completed, or -1 */
	bool failed;
};

/* Name the object. Touches nothing yet. */
void home_init(const char *plural, const char *uid, const char *subject);
const char *home_subject(void);

/* Take the lock; -EWOULDBLOCK while a job of an earlier worker holds it. */
int home_lock(struct err *e);
int home_lock_fd(void);

/*
 * An absent record loads as empty. So does a damaged one, with -EINVAL. One
 * from a later release is -EPROTO, and must be left alone.
 */
int home_load(struct home_record *record, struct err *e);

/* Note in the record, for good, that the machine has completed. status is JSON text, or NULL. */
int home_save_completed(int64_t generation, bool failed, const char *status, struct err *e);

int home_save_manifest(json *manifest, struct err *e);

/* Any object's saved manifest, else one with nothing but the UID. Needs no home_init(). */
json *home_load_manifest(const char *plural, const char *uid);

/* Whether any object has a directory. Needs no home_init() either. */
bool home_exists(const char *plural, const char *uid);

int home_remove(struct err *e);
