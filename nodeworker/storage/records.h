/*
 * records.h - the files vol_data.json of holdings.h
 *
 * All values are strings, since kubelet and some drivers read them too. One without our version is kubelet's.
 */
#pragma once

#include "base/json.h"

/* Makes the directory. Survives a power loss. */
int records_save(const char *dir, json *record, struct err *e);

/* Call fn for each that has a driver and a handle. uid is NULL for that of a stage. */
void records_scan(void (*fn)(const char *dir, const char *uid, json *record));

/* Remove the directory. If `target` in it is still a mount, that fails and the record stays. */
int records_remove(const char *dir, const char *target, struct err *e);
