/*
 * journal.h - what has happened to pods, containers and processes
 *
 * The node's newest entries are in memory. Each pod's are also in
 * <run dir>/journal/<uid>, so that they outlive a supervisor: a line
 * {version, ms, entry} each. That file is a courtesy: a line that cannot be
 * written or read is passed over. Entries are as in proto/control.h.
 *
 * A manager may have thousands of objects, which would fill a tmpfs. Their files
 * are in <state dir>/controllers/<name>/journal.
 */
#pragma once

#include "base/json.h"

#define JOURNAL_VERSION 1
#define JOURNAL_RECENT 1024
#define JOURNAL_FILE_MAX (32 << 10) /* then the older half goes */

/* One object's journal. Set `controller`, and only read the rest. */
struct journal {
	const char *controller;       /* its name, which must last; NULL for a node's pods */
	char *uid, *namespace, *name; /* the last two may be NULL */
	char *label;                  /* "namespace/name", fit to be printed */
	char *state, *since;          /* NULL until the first entry of kind "pod" or "object" */
	int64_t since_ms, opened_ms;
	bool is_starting; /* it came to this node since then; measures.h clears this */
};

/* on_entry is called after each entry. */
void journal_start(void (*on_entry)(void));

/* Before the first journal of a controller is opened. */
void journal_prepare(const char *controller);

/* Opens a zeroed struct, or names an open one anew. metadata may be NULL. */
void journal_open(struct journal *journal, const char *uid, json *metadata);

/* Frees it and removes its file. */
void journal_remove(struct journal *journal);

/* Remove the files of all objects of a controller but the known. */
void journal_sweep(const char *controller, bool (*is_known)(void *arg, const char *uid), void *arg);

/* The body of a TRANSITION. One to the state that the pod is in is ignored. */
void journal_transition(struct journal *journal, json *transition);

/* journal is NULL for a role's process. */
void journal_process(struct journal *journal, const char *role, int pid, const char *from, const char *to,
		     const char *reason);

/* A pod's entries, the oldest first, as a new array. */
json *journal_history(const struct journal *journal);

/* The result of the command "events", as a new object. */
json *journal_recent(const char *run, int64_t after);
