/*
 * reaper.h - what podvisor is when it is PID 1
 *
 * The end of PID 1 kills every pod, so it does as little as it can: it reaps
 * orphans, and runs the supervisor as its child. That is the file by which we
 * were invoked, looked up at each start, so an upgrade counts.
 *
 * It passes on SIGTERM, SIGINT and SIGHUP. It exits, with the supervisor's
 * status, only after SIGTERM or SIGINT, or if the first supervisor ends without
 * having been ready: bad flags, or --help. Any other end is followed by a new
 * start, with back-off. It is the supervisor's service manager (notify.h), and
 * kills one that is silent for --hang-timeout, or for 60 s while it starts.
 */
#pragma once

/* Call this first thing, with main()'s arguments. */
_Noreturn void reaper_run(char **argv);
