/*
 * crash.h - let a test kill this process before or after a step with an outside effect
 *
 * Without PODVISOR_CRASH_POINTS the macros are nothing, and their arguments are
 * not evaluated. file.h, child.h and mount.h have points of their own, as have
 * messages and API requests; only a step that goes around them needs one.
 *
 * A point belongs to a pod: the first whose UID is in the process's arguments,
 * or else in the step's `about`, and has a directory $PODVISOR_CRASH_DIR/<uid>/:
 *
 *	reached  gains a line for each point passed: "PROCESS STEP WHAT WHEN"
 *	armed    "N ", then such a line: SIGKILL when `reached` has it N times
 *	fired    is `armed`, renamed by the process that dies of it
 *
 * PROCESS is a role or "job:NAME". WHAT is the last part of `what`, which may be
 * a path, with "*" for whatever differs from run to run. errno is preserved.
 */
#pragma once

#ifdef PODVISOR_CRASH_POINTS

struct crash_step {
	const char *about, *step, *what; /* about may be NULL; without what, there is no point */
};

void crash_point(const struct crash_step *step, const char *when);
void crash_after(const struct crash_step *step);

/* One point, here. */
#define CRASH_POINT(about, step, what, when) crash_point(&(struct crash_step){ about, step, what }, when)

/* Two points: "before" here, and "after" where the block ends. The strings must last until then. */
#define CRASH_STEP_ABOUT(about, step, what)                                                                  \
	__attribute__((cleanup(crash_after))) const struct crash_step crash_step = { about, step, what };    \
	crash_point(&crash_step, "before")

#else

#define CRASH_POINT(about, step, what, when) ((void)0)
#define CRASH_STEP_ABOUT(about, step, what) ((void)0)

#endif

/* For a process that serves one pod: CRASH_STEP("signal", "container"); */
#define CRASH_STEP(step, what) CRASH_STEP_ABOUT(NULL, step, what)
