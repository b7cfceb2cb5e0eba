/*
 * remote.h - a registry as the origin of an image
 *
 * A blob whose download breaks or stalls is asked for again from where it
 * stopped, and its reader notices nothing. If the server ignores the Range, what
 * has been read is skipped. Giving up reports the break, not what came after it.
 */
#pragma once

#include "nodeworker/puller/origin.h"
#include "nodeworker/puller/registry.h"

#define REMOTE_FRUITLESS_MAX 3 /* tries in a row that bring no new byte */
#define REMOTE_RESUMES_MAX 100 /* for one blob */

struct remote {
	struct origin origin;
	struct registry registry;
	bool is_private; /* the credential is a pod's */
	struct transfer {
		struct descriptor what;
		bool is_blob;
		int64_t offset; /* of the next byte for the reader */
		int64_t skip;   /* how much of the reply lies before that */
		int fruitless, resumes;
	} now;
};

/* Set the origin up, once the registry is open. */
void remote_init(struct remote *remote, bool is_private);

/*
 * Whether the registry says that its reference still resolves to this digest:
 * 1, 0 if it does not say so, or -errno. Docker Hub does not count this as a pull.
 */
int remote_is_unchanged(struct remote *remote, const char *digest, struct err *e);

/* Fetch the manifest or index that the registry's reference names, as a new object, and its digest. */
int remote_resolve(struct remote *remote, json **document, struct digest *digest, struct err *e);
