/*
 * home.h - what the runtime keeps on disk for one object; private to it
 *
 *	<run dir>/<plural>/<uid>/                 locked by the worker and its jobs
 *	<state dir>/<plural>/<uid>/record.json    {version, completed?, failed?, data}
 *	<state dir>/<plural>/<uid>/manifest.json  {version, manifest}
 */
#pragma once

#include "operator/operator.h"

#define HOME_VERSION 1

struct home_record {
	json *data;        /* the operator's; may be NULL */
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

/* Note in the record, for good, that the machine has completed. */
int home_save_completed(int64_t generation, bool failed, struct err *e);

int home_save_manifest(json *manifest, struct err *e);
/* The saved manifest, else one with nothing but the UID. */
json *home_load_manifest(void);

int home_remove(struct err *e);
