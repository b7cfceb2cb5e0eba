/*
 * object.h - what a worker knows of its object; private to the runtime
 *
 * It stands behind op_manifest() and the op_is_*() of operator.h, and keeps the
 * saved manifest fit for a start without the API server.
 */
#pragma once

#include "podvisor/operator.h"
#include "proto/frame.h"

void object_init(const struct op_def *def, bool salvaging);

/* A message from the supervisor. Returns whether it was news of the object. */
bool object_take(const struct msg *m);

/* The last BRIEF of proto/charter.h. On a node it has only a revision, which is the generation. */
struct brief {
	int64_t revision, wakes;
	bool woken, first;
};
const struct brief *object_brief(void);

/* Where the API server has it, for the caller to free. */
char *object_path(void);

/* Whether the manifest is the saved one, and not the server's. */
bool object_is_from_disk(void);

/* Save the manifest if that is due. After a failure it stays due. */
int object_save(struct err *e);
bool object_is_saved(void);
