/*
 * digest.h - the spelling of content digests
 *
 * Computing them is the puller's work; see puller/hash.h.
 */
#pragma once

#include <stdbool.h>

struct digest {
	char text[sizeof("sha512:") + 128];
};

/* "sha256:" or "sha512:" and exactly as many lower-case hexadecimal digits as that takes. NULL is not. */
bool digest_is_valid(const char *text);

/* Copy text to out if it is valid. */
bool digest_parse(const char *text, struct digest *out);

/* The digits of a valid digest, which are safe as a file name. Their number tells the algorithm. */
const char *digest_hex(const char *digest);
