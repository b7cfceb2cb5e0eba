/*
 * role.h - how a program that the supervisor starts comes to life
 *
 *	podvisor-<program> --run-dir=DIR [--option=VALUE ...] [SUBJECT]
 *
 * The subject says what the process is about, for ps and the log.
 */
#pragma once

#include "proto/ipc.h"

/* Any may be NULL. */
struct role_hooks {
	/* The supervisor asks whether we are well, and with `key` about what. Add to the answer. */
	void (*pinged)(const char *key, json *pong);
	/* As in ipc.h, for the connection to the supervisor. */
	void (*up)(struct peer *peer);
	void (*message)(struct peer *peer, const struct msg *m);
	/* SIGTERM. By default it ends loop_run() with status 0. */
	loop_fn *terminated;
};

/* The value of --name=VALUE, or NULL. */
const char *role_option(char **argv, const char *name);

/* For a program that a person has started: answer --help or --version, or refuse. `asked` may be NULL. */
_Noreturn void role_explain(const char *asked);

/* Answer --help and --version, name the process in the log and load the settings. Exits on failure. */
void role_prepare(char **argv, const char *program);

/* Then get ready for ipc.h, and answer the supervisor, which is returned. Keeps the name and the hooks. */
struct peer *role_join(enum role role, const char *name, const struct role_hooks *hooks);

/* Both. */
struct peer *role_start(char **argv, const char *program, enum role role, const char *name,
			const struct role_hooks *hooks);
