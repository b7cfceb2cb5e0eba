/*
 * generator.h - podvisor-webhook as a command, which prints manifests.h's objects for a manager's file
 *
 * It has podvisor read the file, so that both understand it alike. It talks to no server.
 */
#pragma once

/* Returns the exit status. */
int generator_main(int argc, char **argv);
