/*
 * relay.h - copies between a pipe that a container has, and one that only a console has
 *
 * A process that waits in splice() or sendfile() holds its pipe's lock meanwhile. Then whoever reads,
 * writes or closes that pipe waits too, in spite of O_NONBLOCK and of SIGKILL. So the gateway, which
 * serves all pods, gets no pipe of a container's: only a helper with a single console may be held up.
 */
#pragma once

#include "base/loop.h"
#include "proto/ends.h"

/* For both pipes of an output, until relay_widen(). */
#define RELAY_OUTPUT_PIPE_SIZE (ENDS_PIPE_SIZE / 4)

/* The owner fills in the first member of a zeroed struct. What has no reader any more is dropped. */
struct relay {
	loop_fn *on_ended; /* called with the relay, when all is passed on and it has stopped */

	int from, to;
	bool is_last;
	size_t left; /* to read, once it is the last */
	size_t len, done;
	struct loop_io io;
	char data[128 * 1024];
};

/* Take the container's pipe out of the ends, if there is one, and put the console's in its place. */
int relay_start(struct relay *r, struct ends *ends, enum end which, struct err *e);

static inline bool relay_is_running(const struct relay *r)
{
	return r->io.fn;
}

/* Let the console's pipe take all that is on its way, so that a slow console need not be waited for. */
void relay_widen(const struct relay *r);

/* End after what has been written by now. */
void relay_conclude(struct relay *r);

/* Close both pipes, without on_ended. */
void relay_stop(struct relay *r);
