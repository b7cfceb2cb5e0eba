/*
 * ends.h - how a console (console.h) is given its streams, and told of their end
 *
 * Its peer is the helper that runs a command, or the pod's keeper, which outlives upgrades: so these
 * messages may be added to, but not changed. Each is one packet of text on a SOCK_SEQPACKET socket.
 *
 *	ready LETTERS  with a descriptor for each of i, o, e and t in LETTERS, in that order.
 *	               "d" adds that the end of input ends the console.
 *	exit CODE      the last, after all output
 *	error TEXT     the last, at any time
 *
 * This needs libc alone, and never blocks.
 */
#pragma once

#include <stdbool.h>
#include <sys/un.h>

#include "podvisor/err.h"

#define ENDS_PIPE_SIZE (1 << 20)

enum end { END_IN, END_OUT, END_ERR, END_TERMINAL, END_COUNT };

struct ends {
	int fds[END_COUNT]; /* -1 if absent. END_TERMINAL is a master, for its size. */
	bool detaches;
};

#define NO_ENDS ((struct ends){ .fds = { -1, -1, -1, -1 } })
#define auto_ends __attribute__((cleanup(ends_close)))
void ends_close(struct ends *ends);

/*
 * A large pipe, which any user may open anew by way of /proc. `near` is for the console, and does
 * not block. It is the end to write to only for END_IN.
 */
int ends_pipe(enum end which, int *near, int *far, struct err *e);

/* The descriptors stay the caller's. Returns 0 or -errno. */
int ends_send(int socket, const struct ends *ends);
void ends_send_exit(int socket, int code);
void ends_send_error(int socket, const char *text);

enum ends_news { ENDS_NOTHING, ENDS_READY, ENDS_EXIT, ENDS_ERROR, ENDS_HUNG_UP };

/* Take a message. It sets `ends`, which must be empty, or `code`, or `e`. */
enum ends_news ends_receive(int socket, struct ends *ends, int *code, struct err *e);

/* The address of a socket in a directory, whose own path may not fit. It is good in other processes too. */
struct sockaddr_un ends_address(int dirfd, const char *name);

/* Listen there, in place of whoever did. Returns the socket or -errno. */
int ends_listen(int dirfd, const char *name, int type);

/* The terminal's master that an OCI runtime has sent to this console socket, not blocking; or -errno. */
int ends_accept_terminal(int listener);
