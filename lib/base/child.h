/*
 * child.h - start a program and learn how it ended
 *
 * Safe beside nng's threads: nothing but system calls runs between fork and
 * exec. A program that cannot be executed says so and exits with 127.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/buf.h"
#include "base/loop.h"
#include "podvisor/err.h"

#define CHILD_SYSTEM_PATH "/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin"

struct child_plan {
	const char *path;        /* not looked up in PATH */
	const char *const *argv; /* ends with NULL */
	const char *const *envp; /* NULL: ours */
	int in;                  /* standard input; 0: /dev/null */
	int out, err;            /* standard output and error; 0: our standard error */
	int extra;               /* becomes descriptor 3; 0: none */
	bool dies_with_us;       /* gets SIGKILL when we end */
	bool own_session;        /* leads a new session and process group, so that it can be killed whole */
	bool group_lives_on;     /* and yet the group outlives a leader that a signal ends */
	/* Runs in the child just before the exec, and may make only system calls. If false, it exits. */
	bool (*last_step)(void);
};

/* A zeroed struct is a child that does not run. */
struct child {
	pid_t pid; /* 0 once it has ended */
	int code;  /* how it ended: its exit status, or 128 plus the signal */
	bool kills_group;
	struct loop_io io;
	loop_fn *on_exit;
	void *arg;
};

/* Start it; on_exit is called from the loop. If a signal ends a session's leader, its group is killed. */
int child_start(struct child *c, const struct child_plan *plan, loop_fn *on_exit, void *arg, struct err *e);

/* As child_start(), for one that we started before an exec of our own. */
int child_adopt(struct child *c, pid_t pid, const struct child_plan *plan, loop_fn *on_exit, void *arg,
		struct err *e);

/* Signal it, if it still runs. */
void child_signal(const struct child *c, int signo);

/* Start it and return its pid or -errno. Reaping it is the caller's task. */
pid_t child_spawn(const struct child_plan *plan, struct err *e);

/* For helpers, which may block: reap it, and return its code as in struct child. */
int child_wait(pid_t pid);

/*
 * For helpers too: run it to its end with `input` (or NULL) on
 * standard input, and append what it wrote, 4 MiB at most, to out and err. If
 * err is NULL both go to out. Returns its code as in struct child, or -errno.
 */
int child_run(const struct child_plan *plan, const char *input, struct buf *out, struct buf *err,
	      struct err *e);

/* For helpers, which nobody pings: whenever we are stopped, continue within period_ms. */
void child_resist_stop(int64_t period_ms);

/* A status from waitpid() as a code. */
int child_code(int wait_status);

/* "killed by signal 9 (Killed)" or "exited with status 1", to free. */
char *child_describe(int code);

/* The path of a program beside our own executable, for the caller to free. */
char *child_sibling(const char *name);

/* The file by which we were executed. Unlike /proc/self/exe, it leads to whatever is installed now. */
const char *child_invoked_as(void);

/* The first executable of that name in a colon-separated list of directories, to free; or NULL. */
char *child_find(const char *name, const char *directories);
