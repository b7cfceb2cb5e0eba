/*
 * audience.h - those who are attached to a pod's containers; see proto/keeper.h for how they call
 *
 * Each guest has a large pipe for each stream, which gets the container's output as it is read. While
 * one is full, no more is read, for as long as pace.h allows. Then that guest is sent away with an
 * error, so none is given a gap. Input and sizes do not pass through the keeper.
 */
#pragma once

#include "podworker/keeper/inlet.h"
#include "podworker/keeper/output.h"

#define AUDIENCE_MAX 64 /* in one pod */

/* What there is to attach to in an instance. */
struct venue {
	struct inlet inlet;
	struct output output;
};

struct audience_handlers {
	struct venue *(*find)(const char *id); /* NULL unless it runs */
	void (*on_calm)(void);                 /* a guest has left, or has caught up */
};

/* Take callers in the pod's run directory. The handlers are kept. */
int audience_start(int pod_dirfd, const struct audience_handlers *handlers, struct err *e);

/* Take back the guests that this venue had before an upgrade. */
void audience_resume(struct venue *venue);

/* The venue's output has stopped. Its guests leave once they have all of it. */
void audience_dismiss(const struct venue *venue);

bool audience_any(void);

/* Whether the descriptors hold all that we know. */
bool audience_is_settled(void);

/* Only while it is settled. */
void audience_each_fd(parcel_fn *visit, void *arg);
