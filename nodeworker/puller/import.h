/*
 * import.h - bringing the images of an archive into the store
 *
 * All are stored and verified before any gets its name. After a failure, what
 * they added is removed again; what a killed import leaves is collected later.
 */
#pragma once

#include "nodeworker/image/store.h"

struct import_request {
	int archive;      /* a file or a pipe */
	const char *name; /* or NULL; see contents.h */
	void (*on_progress)(const char *doing, int64_t done, int64_t total);
};

/* Sets *result to a new array, as in proto/image_control.h. */
int import_run(const struct store *store, const struct import_request *request, json **result, struct err *e);
