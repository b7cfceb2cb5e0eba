/*
 * terminal.h - the user's terminal, while a command in a container has the use of it
 */
#pragma once

#include <stdbool.h>
#include <sys/ioctl.h>

/* Of the first standard descriptor that is a terminal. False if none is. */
bool terminal_size(struct winsize *size);

/*
 * Put standard input into raw mode. It is restored at exit, and before a signal that can be
 * caught ends the process. Call it again after a stop, during which the shell sets its own modes.
 */
void terminal_make_raw(void);

/* Does nothing unless it is in raw mode. */
void terminal_restore(void);
