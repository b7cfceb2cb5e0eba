/*
 * challenge.h - reading WWW-Authenticate (RFC 9110, section 11.6.1)
 */
#pragma once

#include <stdbool.h>

/* Each is NULL if the challenge does not state it. */
struct challenge {
	char *realm, *service, *scope;
};

#define auto_challenge __attribute__((cleanup(challenge_free)))

/*
 * Look for a scheme among the challenges of one header, whatever its case, and
 * set *out to the parameters of the first. Reading ends where the syntax breaks.
 */
bool challenge_find(const char *header, const char *scheme, struct challenge *out);

void challenge_free(struct challenge *challenge);
