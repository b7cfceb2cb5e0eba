/*
 * console.h - the streams of a command that is run in a container, or of the container itself
 *
 * For the gateway and podvisorctl. It needs neither the pod's worker nor the API server,
 * and never blocks. The user of a console polls its descriptors itself, runs the loop, ignores
 * SIGPIPE, and has set settings.run_dir.
 *
 * A command is run by a helper: the podworker beside our own program, as the job CONSOLE_JOB. Its input is
 * {version, pod, id, command, in, out, err, tty, width, height}. Attaching is a call to the pod's keeper,
 * which a helper without a command makes if the input is a pipe: a container could hold up whoever
 * shares one with it. Both answer as ends.h says.
 */
#pragma once

#include "base/json.h"
#include "proto/ends.h"
#include "proto/sighting.h"

#define CONSOLE_JOB "exec"
#define CONSOLE_JOB_FD 3 /* its socket */
#define CONSOLE_ORDER_VERSION 1
#define CONSOLE_KEEPER_DIED "the pod's keeper has died"

/* How long a command's end waits for what it left in the background to close its pipes. */
#define CONSOLE_LINGER_MS 5000
/* The most that a descriptor holds at on_end. Any more was written afterwards, and may never end. */
#define CONSOLE_REST_MAX ENDS_PIPE_SIZE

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
	 * output is in the descriptors by now: pass on what can be read without waiting, up to
	 * CONSOLE_REST_MAX from each, then close. A console that attaches has the code 0.
	 */
	void (*on_end)(void *arg, int code, const char *error);
};

/* NULL, with the cause in e, if the container does not run. Only the handlers are kept. */
struct console *console_open(json *sighting, const struct sighted *c, const struct console_wish *wish,
			     const struct console_handlers *handlers, void *arg, struct err *e);

/*
 * The end of input. Not before on_ready. A command's terminal gets its EOF character; but if it was given
 * a size, the console ends soon. One that attaches is ended by this, unless it has no input, or the
 * container has stdinOnce and no terminal.
 */
void console_close_input(struct console *c);

/* At any time. Does nothing without a terminal. */
void console_resize(struct console *c, unsigned width, unsigned height);

/* A command that still runs loses its streams, and its terminal hangs up. It is not killed. */
void console_close(struct console *c);

/* For the helper: ask to attach to an instance. Returns the connection, or -errno. */
int console_call_keeper(const char *uid, const char *id, const struct console_wish *wish, struct err *e);
