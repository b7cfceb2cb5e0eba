/*
 * charge.h - all that the process provider and an instance's warden know of each other
 *
 * The warden is what the keeper takes for the container's first process. It starts the container's command
 * and every further one, so all have its cgroups, namespaces and rights, and are its descendants. It passes
 * signals on to the first. When that ends, it kills the rest and exits with the same code.
 *
 *	podvisor-warden INSTANCE_DIR [CONSOLE_SOCKET]   a launch's command, as in proto/keeper.h
 *	podvisor-warden --probe                         exits with the CHARGE_CAN_ bits that hold here
 *
 * In the instance's directory:
 *
 *	charge.json  {version, command, env: ["NAME=value"], cwd, cgroups: [files that take a process],
 *	             oomScore, brand?, user: {uid, gid, groups}, privileged, view?}. A view asks for a
 *	             mount namespace: {ownProcesses, readOnly, hidden: [paths], mounts: [as in a launch]}.
 *	failure      why the launch failed
 *	warden.sock  takes two packets from each caller: {version, command}, then the command's streams
 *	             as in proto/ends.h, with a terminal's slave in the place of a master. It answers
 *	             "ready" or "error", then "exit". If the caller hangs up first, the command is killed.
 *
 * A warden outlives upgrades, so its socket's messages may be added to, but not changed.
 */
#pragma once

#define CHARGE_VERSION 1
#define CHARGE_PROGRAM "podvisor-warden"
#define CHARGE_FILE "charge.json"
#define CHARGE_FAILURE "failure"
#define CHARGE_SOCKET "warden.sock"
#define CHARGE_REQUEST_MAX (128 << 10)
#define CHARGE_TERM "xterm" /* TERM, for a command that has a terminal */

enum {
	CHARGE_PROBED = 64, /* always set */
	CHARGE_CAN_MOUNT = 1,
	CHARGE_CAN_HIDE_PROCESSES = 2,
};
