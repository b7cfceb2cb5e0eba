/*
 * pull.h - bringing one image from its registry into the store
 *
 * The registry's mirrors are tried in order, then the registry itself; what one
 * of them has finished stays for the next. One of them is always asked, and only
 * what the store lacks is downloaded.
 *
 * The registry is tried with each of the request's credentials, then with each
 * that suits in <root dir>/config.json, and anonymously if there is none at all.
 * A mirror gets only what that file has for the mirror's own host.
 */
#pragma once

#include "nodeworker/image/reference.h"
#include "nodeworker/image/store.h"
#include "nodeworker/puller/progress.h"

struct pull_request {
	struct reference ref;
	const char *known_digest; /* what it last resolved to, or NULL */
	json *credentials;        /* see kube/keyring.h; or NULL */
	bool for_all;             /* what they get is open to all pods; see image/access.h */
	progress_fn *on_progress; /* or NULL */
	int64_t stall_ms;         /* see download.h */
};

/* On success, *digest names the image's record. */
int pull_image(const struct store *store, const struct pull_request *request, struct digest *digest,
	       struct err *e);
