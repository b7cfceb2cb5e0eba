/*
 * reference.h - image names, as people write them and in full
 *
 *	[registry[:port]/]repository[:tag][@digest]
 *
 * "nginx" is "docker.io/library/nginx:latest". Every part of a parsed
 * reference is safe in a URL as it stands. Nothing here does I/O.
 */
#pragma once

#include "nodeworker/image/digest.h"
#include "podvisor/err.h"

#define REFERENCE_NAME_MAX 255 /* registry and repository together */
#define REFERENCE_TAG_MAX 128

struct reference {
	char registry[REFERENCE_NAME_MAX + 1];
	char repository[REFERENCE_NAME_MAX + 1];
	char tag[REFERENCE_TAG_MAX + 1]; /* empty exactly if there is a digest, which outranks a tag */
	struct digest digest;
};

/* Returns 0 or -EINVAL. */
int reference_parse(const char *text, struct reference *out, struct err *e);

/* The tag, or else the digest. */
const char *reference_version(const struct reference *ref);

/* The full name, for the caller to free. All spellings of one reference give the same. */
char *reference_text(const struct reference *ref);

/* "<registry>/<repository>@<digest>", for the caller to free. */
char *reference_pinned(const struct reference *ref, const char *digest);
