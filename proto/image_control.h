/*
 * image_control.h - what podvisorctl asks the nodeworker about images
 *
 * An IMAGE_COMMAND is {command, ...} under a random key of hexadecimal digits.
 * Under that key come IMAGE_ANSWERs: any number of {progress}, then {result}, or
 * {error, cause} as in control.h. A connection has one command at a time, which
 * ends with it. Results are what `podvisorctl -o json` prints, by control.h's rules.
 *
 *	ls                           [Image], by their first names
 *	pull {image, dockerConfig?}  {name, digest, sizeBytes}
 *	import {name?}               [{name, digest, sizeBytes}]; of an entry that was left
 *	                             out for want of a name, only the digest is not null
 *	rm {image}                   {digest, names, removed, freedBytes}: the names that went,
 *	                             and whether the image did. `image` may start a digest.
 *
 *	Image     {digest, names, sizeBytes, lastUsed, unusedSeconds, imported, pods: ["NAMESPACE/NAME"]}
 *	progress  {doing, done, total}: a few words, and bytes; total is 0 if unknown
 *
 * nng cannot pass descriptors, so for an import the caller offers its open archive
 * on a socket in the run directory. Functions return 0, a descriptor or -errno.
 */
#pragma once

#include "podvisor/err.h"

/* A socket that is readable when the archive is wanted. */
int image_offer_open(const char *run_dir, const char *key, struct err *e);

/* Give the archive to whoever waits at that socket. */
int image_offer_give(int offer, int archive, struct err *e);

/* Remove the socket's name, if it is still there. */
void image_offer_withdraw(const char *run_dir, const char *key);

/* Wait for the archive that goes with a command. */
int image_offer_take(const char *run_dir, const char *key, struct err *e);
