/*
 * registry.h - asking one repository of an OCI registry for its content
 *
 * Speaks HTTPS, or plain HTTP to a registry on loopback. Fetches an anonymous
 * Bearer token whenever the registry asks for one, and shows it to that origin
 * alone. Follows redirects, and tries a few times more after 429 and 5xx.
 * Nothing here checks what comes back against a digest.
 */
#pragma once

#include "nodeworker/image/reference.h"
#include "nodeworker/puller/download.h"

struct registry {
	struct download *download; /* where the caller reads the last reply */
	const struct reference *ref;
	char *base;      /* "<scheme>://<host>" */
	char *token;     /* or NULL */
	bool has_served; /* so the scheme is right */
};

enum registry_ask { ASK_MANIFEST, ASK_MANIFEST_HEAD, ASK_BLOB };

/* ref is kept. Nothing is sent yet. */
void registry_open(struct registry *registry, const struct reference *ref, int64_t stall_ms);
void registry_close(struct registry *registry);

/* Ask by tag or digest. Returns 0 for status 200, else -errno: -EPROTO if the answer was another. */
int registry_ask(struct registry *registry, enum registry_ask what, const char *version, struct err *e);
