/*
 * link.h - a worker's place in the tree, for the parts of the runtime
 */
#pragma once

#include "podvisor/operator.h"
#include "proto/ipc.h"

/* A part that joins when it is first used, and so is linked only into operators that use it. */
struct link_part {
	/* Any may be NULL. The first two are as in ipc.h, for the supervisor. */
	void (*up)(void);
	void (*message)(const struct msg *m);
	void (*run_begins)(void);   /* the initial state is being entered */
	void (*state_begins)(void); /* any state is */
	bool (*is_busy)(void);      /* the worker must not leave: a write is under way */

	struct link_part *next;
};

/* Load the charter of that controller, which is NULL for a node's pods. Exits on failure. */
void link_prepare(const char *controller);
/* For an admission hook, which needs only op_config(), and may run before there is a charter. */
void link_prepare_hook(const char *controller);
void link_start(struct peer *supervisor);

/* The first two are NULL for a node's pods. */
const char *link_controller(void);
json *link_charter(void);
struct peer *link_supervisor(void);

/* The part is kept. Joining twice does nothing. */
void link_join(struct link_part *part);

/* For runtime.c: tell, or ask, every part. */
void link_on_up(void);
void link_on_message(const struct msg *m);
void link_run_begins(void);
void link_state_begins(void);
bool link_is_busy(void);
bool link_has_read(void); /* whether a part has joined that follows the runs */
