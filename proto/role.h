/*
 * role.h - how a program that the supervisor starts comes to life
 *
 *	podvisor-<program> --run-dir=DIR [--option=VALUE ...] [SUBJECT]
 *
 * The subject says what the process is about, for ps and the log.
 */
#pragma once

#include "proto/messages.h"

/* The value of --name=VALUE, or NULL. */
const char *role_option(char **argv, const char *name);

/* Answer --help and --version, name the process in the log and load the settings. Exits on failure. */
void role_prepare(char **argv, const char *program);

/* role_prepare(), then get ready for ipc.h, and have SIGTERM end loop_run() with status 0. */
void role_start(char **argv, const char *program, enum role role, const char *name);
