/*
 * client.h - podvisorctl's connection to the supervisor, or for images to the nodeworker
 *
 * A question is asked again whenever the connection has broken, until its
 * deadline. Whatever keeps the answer from coming is explained on standard
 * error, and ends the process with the exit code for it.
 */
#pragma once

#include "supervisor/ctl/invocation.h"

#define CLIENT_KEY_LEN 32

/* Once, before the rest. */
void client_open(const struct invocation *call);

/* Ask a command of control.h, and return the result as a new reference. An error as the answer exits. */
json *client_ask(json *command);

/* The same for image_control.h, under a key of the caller's. on_progress gets each progress, and last NULL.
 */
json *client_ask_as(const char *key, json *command, void (*on_progress)(json *progress));

/*
 * client_ask() without a deadline, telling the user when the supervisor goes and
 * comes. NULL if whoever reads our output leaves meanwhile.
 */
json *client_await(json *command);
