/*
 * upgrade.h - changing to the programs that are on disk now, with pods untouched
 *
 *  1. The new podvisor checks the flags, the files and its siblings. If it
 *     objects, nothing changes.
 *  2. The supervisor executes it, and so keeps its pid, children and locks.
 *  3. The roles are replaced one at a time, then the workers a few at a time,
 *     each of which has its keeper follow. A successor that keeps dying ends
 *     this, and what has not been replaced stays as it is.
 *
 * What the supervisor knows passes through its legacy: a file in memory whose
 * descriptor is in PODVISOR_LEGACY. Keys may be added to it, and none may change.
 *
 *	{version, id, from, replaces, again, afresh, startedMs, locks, roles, workers, manager}
 *
 * A manager's workers are killed before step 2, since its file may have changed, and resume after it.
 */
#pragma once

#include "base/json.h"

#define LEGACY_VERSION 1

/* First thing in main(). Returns the legacy, or NULL if we were not executed by a supervisor. */
json *upgrade_prepare(char **argv);

/* Once the children are inherited: go on with step 3, if any. on_end is called whenever an upgrade ends. */
void upgrade_resume(json *legacy, void (*on_end)(void));

/*
 * Begin the upgrade with this id, or ask how it went: -EAGAIN until it has ended,
 * then 0 with a new result, or -errno. Without `replaces`, step 3 is left out.
 */
int upgrade_run(const char *id, bool replaces, json **result, struct err *e);

/* For SIGHUP. If one is under way, another follows it. */
void upgrade_on_signal(void *unused);

/* For a manager: kill every child, and execute ourselves with the same settings. Does not return. */
void upgrade_begin_afresh(const char *why);

bool upgrade_is_under_way(void);

/* When the first supervisor of this pid started, on clock_ms(). */
int64_t upgrade_started_ms(void);
