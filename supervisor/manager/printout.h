/*
 * printout.h - a manager's file as the supervisor understands it, for podvisor-webhook (proto/charter.h)
 */
#pragma once

/* Returns the exit status. `namespace` is for a file that names none, and may be NULL. */
int printout_main(const char *path, const char *namespace);
