/*
 * console.h - the streams of a command that is run in a container, or of the container itself
 *
 * For the gateway and podvisorctl. It needs neither the pod's worker nor the API server,
 * and never blocks. The user of a console polls its descriptors itself.
 */
#pragma once

#include "base/json.h"
#include "proto/sighting.h"

struct console_wish {
	json *command; /* an array of strings; NULL to attach */
	bool in, out, err;
	bool tty; /* a console that attaches has a terminal if the container has, whatever this says */
};

struct console;

/* Neither is called from within a function of this module, and either may close the console. */
struct console_handlers {
	/*
	 * Descriptors for input, output and errors, each -1 if there is none. They do not block, can be
	 * polled each on its own, and stay the console's: stop polling before closing it, or its input.
	 * Reading gives 0 or an error other than EAGAIN at the end.
	 */
	void (*on_ready)(void *arg, int in, int out, int err);
	/*
	 * It is over: with an exit code, or else with -1 and why. May come without on_ready. All of its
	 * output is in the descriptors by now: pass on what can be read without waiting, then close.
	 */
	void (*on_end)(void *arg, int code, const char *error);
};

/* NULL, with the cause in e, if the container does not run. Only the handlers are kept. */
struct console *console_open(json *sighting, const struct sighted *c, const struct console_wish *wish,
			     const struct console_handlers *handlers, void *arg, struct err *e);

/* The end of input. Not before on_ready. */
void console_close_input(struct console *c);

/* At any time. Does nothing without a terminal. */
void console_resize(struct console *c, unsigned width, unsigned height);

/* A command that still runs loses its streams, and its terminal hangs up. It is not killed. */
void console_close(struct console *c);
