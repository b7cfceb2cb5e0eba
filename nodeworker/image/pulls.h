/*
 * pulls.h - visits to a registry, each shared by all who would make the same one
 *
 * That takes the same name and the same credentials, or one pod's would get
 * another its image. Pulls that differ still download a blob only once; see
 * puller/intake.h. A pull that nobody wants any more is killed.
 */
#pragma once

#include "nodeworker/image/pullers.h"

struct pull_terms {
	const struct reference *ref;
	const char *known_digest; /* what it last resolved to, or NULL */
	json *credentials;        /* those that suit it; see kube/keyring.h */
	bool for_all;             /* the image is to be open to all pods */
};

struct pull_share;

/* No handler is called from within this call. The share is gone after the end handler. */
struct pull_share *pulls_join(const struct pull_terms *terms, const struct puller_handlers *handlers,
			      void *arg);

/* Not from within a handler. */
void pulls_leave(struct pull_share *share);

/* A pull that is telling its end does not count. */
bool pulls_are_under_way(void);
