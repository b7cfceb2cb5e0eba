/*
 * client.h - podvisorctl's connection to the supervisor
 *
 * A question is asked again whenever the connection has broken, until its
 * deadline. Whatever keeps the answer from coming is explained on standard
 * error, and ends the process with the exit code for it.
 */
#pragma once

#include "supervisor/ctl/invocation.h"

/* Once, before the rest. */
void client_open(const struct invocation *call);

/* Ask a command of control.h, and return the result as a new reference. An error as the answer exits. */
json *client_ask(json *command);

/*
 * The same without a deadline, telling the user when the supervisor goes and
 * comes. NULL if whoever reads our output leaves meanwhile.
 */
json *client_await(json *command);
