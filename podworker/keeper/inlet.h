/*
 * inlet.h - an instance's standard input and its terminal
 *
 * Input that stays open is a FIFO which the container holds for writing too, so it needs no keeper.
 * With stdinOnce it is a pipe, whose only other end goes from the keeper to the first who attaches
 * with input. That end and a terminal's master outlive an upgrade, but not a killed keeper.
 */
#pragma once

#include "podworker/keeper/parcel.h"
#include "proto/ends.h"
#include "proto/keeper.h"

struct inlet {
	const char *id;
	int dirfd;
	bool has_stdin, is_once, has_tty; /* as ordered */
	int once, terminal;               /* -1 while we do not have them */
	int listener;                     /* the console socket, during a launch */
	struct sockaddr_un address;       /* of that */
};

/* id and dirfd are borrowed. */
void inlet_open(struct inlet *inlet, const char *id, int dirfd, const struct keeper_order *order);
void inlet_close(struct inlet *inlet);

/* Before a launch: fill in the order's command, and return its input, for the caller to close; or -errno. */
int inlet_prepare(struct inlet *inlet, struct keeper_order *order, struct err *e);

/* After the launch: take the terminal that the runtime has sent, if it has. */
void inlet_launched(struct inlet *inlet);

static inline bool inlet_lacks_terminal(const struct inlet *inlet)
{
	return inlet->has_tty && inlet->terminal < 0;
}

/* Add the terminal to an attacher's ends, and input if it wants that and there is any to give. */
int inlet_share(struct inlet *inlet, bool wants_input, struct ends *ends, struct err *e);

void inlet_each_fd(const struct inlet *inlet, parcel_fn *visit, void *arg);
