/*
 * keeper.h - all that a podworker and its keeper know of each other
 *
 * They talk through files, so that either may die at any moment. Each instance
 * of a container has a directory, <pod's run dir>/containers/<id>/:
 *
 *	launch   the order to start it: version, log path, options, then the
 *	         command, each ended by a NUL. The options are any of "stdin",
 *	         "once" and "tty", with spaces between. With "tty", the word
 *	         KEEPER_CONSOLE_SOCKET stands for the path of a socket, to which the
 *	         command must send the terminal's master.
 *	         The command must leave the container
 *	         running as an orphan, in a cgroup named <id> or with an argument that ends in <id>,
 *	         write its pid to "pid", and exit with 0.
 *	claimed  the order, renamed by the keeper's child just before it executes the
 *	         command. It is locked from before the fork until the command ends.
 *	         To withdraw an order is to unlink it first. So an instance starts
 *	         at most once, whenever a keeper dies.
 *	state    struct keeper_state, as one line that starts with the version
 *	error    why the keeper could not run the command
 *	stdout, stderr, stdin  FIFOs
 *
 * <pod's run dir>/keeper.sock is a doorbell, rung with the bytes of enum
 * keeper_ring. One that is not understood means "look again". A keeper greets
 * each caller, and exits when it has no container and no worker.
 *
 * <pod's run dir>/attach.sock takes one packet from each caller: an instance's
 * id, a space, and any of the letters i, o and e for the streams that it wants.
 * ends.h has the answers. A keeper without this socket takes any option for "stdin".
 *
 * This needs libc alone. `dirfd` is an instance's directory.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/buf.h"
#include "podvisor/err.h"

#define KEEPER_VERSION 1
#define KEEPER_SOCKET "keeper.sock"
#define KEEPER_ATTACH_SOCKET "attach.sock"
#define KEEPER_CONSOLE_SOCKET "{console socket}"
#define KEEPER_LISTEN_FD 3
#define KEEPER_INSTANCES "containers"
#define KEEPER_FACTS "facts.json" /* the worker's, beside an order; see podworker/jobs.h */
#define KEEPER_ID_LEN 64

enum keeper_ring {
	KEEPER_UNFINISHED, /* never sent */
	KEEPER_LOOK = KEEPER_VERSION,
	/* The answer is the same. A keeper that greets with it knows all of these; others know only the
	   first. */
	KEEPER_PING = 'p',
	/* Text and a NUL follow. */
	KEEPER_UPGRADE = 'u', /* to the keeper: the path of a program to become */
	KEEPER_WARNING = 'w', /* from it: an Event's reason, a space and its message */
	/* To it: a log file's most bytes, a space and a log's most files. From it, empty: say that again. */
	KEEPER_LIMITS = 'l',
};

#define KEEPER_TEXT_MAX 4096 /* longer text is cut */

/* A zeroed one is at the start of a connection. */
struct keeper_ear {
	enum keeper_ring awaited;
	struct buf text;
};

/* Append a ring that has text. */
void keeper_say(struct buf *out, enum keeper_ring ring, const char *text);

/* Take the next byte, and return the ring that it completes. Its text lasts until the next call. */
enum keeper_ring keeper_hear(struct keeper_ear *ear, char byte);

enum keeper_stage {
	KEEPER_NO_ORDER,
	KEEPER_ORDERED,
	KEEPER_CLAIMED,
	/* Only these are stored. */
	KEEPER_RUNNING,
	KEEPER_EXITED,
	KEEPER_START_FAILED,
	KEEPER_LOST, /* it ended while no keeper was its parent */
};

struct keeper_state {
	enum keeper_stage stage;
	int64_t pid, pid_ticks; /* its start time tells it from a later process with that pid */
	int64_t started_s, started_ms, finished_s, finished_ms; /* clock_wall_s() and clock_ms() */
	int64_t code;                                           /* as in struct child */
};

struct keeper_order {
	const char *log_path;
	bool keep_stdin_open;
	const char **argv;
	struct buf storage; /* of one that was read */
	bool stdin_once, tty;
};

int keeper_order_write(int dirfd, const struct keeper_order *order, struct err *e);
/* Read the order from the start of a descriptor. Free it whatever the result. */
int keeper_order_read(int fd, struct keeper_order *order, struct err *e);
void keeper_order_free(struct keeper_order *order);
void keeper_order_withdraw(int dirfd);

/* The order, claimed or not, and unlocked; or -errno. */
int keeper_order_open(int dirfd);

/* Makes only system calls. -ENOENT if it is withdrawn or already claimed. */
int keeper_order_claim(int dirfd);

extern const char *const keeper_streams[2]; /* "stdout", "stderr" */

/* Make the FIFO if need be, and open it for both directions. */
int keeper_open_fifo(int dirfd, const char *name, int flags);

int keeper_state_write(int dirfd, const struct keeper_state *state, struct err *e);
/* A damaged file reads as KEEPER_LOST, and dirfd < 0 as KEEPER_NO_ORDER. */
struct keeper_state keeper_state_read(int dirfd);

/* When a process started, or -1 if there is none. */
int64_t keeper_pid_ticks(int64_t pid);

/* Its parent, or 0 if it has gone. */
int keeper_pid_parent(int64_t pid);

/* Whether it is in uninterruptible sleep, as when it waits for a disk. */
bool keeper_pid_is_blocked(int64_t pid);

/* Whether its cgroup has that instance's id, or one of its arguments ends in it. */
bool keeper_pid_is_instance(int64_t pid, const char *id);

/* A pidfd for exactly that process, or -errno. */
int keeper_open_process(const struct keeper_state *state);

/*
 * A keeper shows its pid by a lock on the pod's run directory, which needs no
 * answer from it and cannot go stale. Closing any descriptor for that directory
 * ends the lock. keeper_find() returns 0 if nobody has it.
 */
int keeper_announce(int pod_dirfd);
int keeper_find(int pod_dirfd);

/* Whether a keeper runs that would misread the order. The worker has asked it to upgrade by then. */
bool keeper_is_too_old(int pod_dirfd, const struct keeper_order *order);
