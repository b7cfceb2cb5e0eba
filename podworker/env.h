/*
 * env.h - a container's environment and command, as its spec asks for them now
 */
#pragma once

#include "podworker/downward.h"

/*
 * Put "env" (an object, without the image's variables), "command" and "args"
 * into `process`. -EAGAIN, as in sources.h, while an object is still to come.
 * -EILSEQ for a value that is not UTF-8. An error names keys, never values.
 */
int env_resolve(const struct downward *facts, json *container, json *process, struct err *e);

/* Subscribe to all that it needs: so that a first start need not wait, and a restart needs no API server. */
void env_follow(json *pod, json *container);
