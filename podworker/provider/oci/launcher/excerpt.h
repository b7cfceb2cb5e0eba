/*
 * excerpt.h - a mount namespace that has only some of the machine's mounts
 *
 * A new namespace begins as a copy of the caller's, at a cost that grows with its mounts. So this begins
 * from an empty one, which the first caller makes and pins to a file for the others. Anyone may remove the
 * pin at any time. Each mount is a private copy, at the path that it has outside. It takes Linux 5.12.
 */
#pragma once

enum excerpt_outcome {
	EXCERPT_ENTERED,
	EXCERPT_DECLINED, /* the process is where it was */
	EXCERPT_ASTRAY,   /* it is in neither place, and must end */
};

/*
 * It gets the mounts on the way to the program, to the system's usual directories, to the working directory
 * and to the given ones, which end with NULL; and all that is mounted below those, /proc, /sys and /dev.
 */
enum excerpt_outcome excerpt_enter(const char *pin, const char *const *directories, const char *program);
