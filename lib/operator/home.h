/*
 * home.h - what the runtime keeps on disk for one object; for it and the supervisor
 *
 *	<run dir>/<home>/<uid>/                 locked by the worker and its jobs
 *	<state dir>/<home>/<uid>/record.json    {version, completed?, failed?, status?, run?, data}
 *	<state dir>/<home>/<uid>/manifest.json  {version, manifest}
 *
 * <home> is "pods" on a node, and else charter_home().
 */
#pragma once

#include "base/json.h"
#include "podvisor/operator.h"

#define HOME_VERSION 1

struct home_record {
	json *data;        /* the operator's; may be NULL */
	json *status;      /* the last, of a machine that has completed; may be NULL */
	json *run;         /* see run.h; may be NULL */
	int64_t completed; /* the revision at which the machine completed, or -1 */
	bool failed;
};

/* Name the object. The texts must last. Touches nothing yet. */
void home_init(const char *home, const char *uid, const char *subject);
const char *home_subject(void);

/* Take the lock; -EWOULDBLOCK while a job of an earlier worker holds it. */
int home_lock(struct err *e);
int home_lock_fd(void);

/*
 * An absent record loads as empty. So does a damaged one, with -EINVAL. One
 * from a later release is -EPROTO, and must be left alone.
 */
int home_load(struct home_record *record, struct err *e);

void home_record_free(struct home_record *record);

/* data is JSON text, or NULL for what was saved last. Writes nothing if the record has both. */
int home_save(const char *data, json *run, bool survive_power_loss, struct err *e);

struct home_ending {
	int64_t revision;
	bool failed;
	const char *status; /* JSON text, or NULL */
	bool is_final;      /* it must survive a power loss */
};

/* Note in the record that the machine has completed. */
int home_save_completed(const struct home_ending *ending, json *run, struct err *e);

/* The worker leaves, and no job runs: remove its run directory if that is empty. */
void home_tidy(void);

int home_save_manifest(json *manifest, struct err *e);

/* Any object's saved manifest, else one with nothing but the UID. Needs no home_init(). */
json *home_load_manifest(const char *home, const char *uid);

/* The same for our own. */
json *home_own_manifest(void);

/* Whether any object has a directory. Needs no home_init() either. */
bool home_exists(const char *home, const char *uid);

int home_remove(struct err *e);
