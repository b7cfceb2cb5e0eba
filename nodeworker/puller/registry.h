/*
 * registry.h - asking one repository of a registry, or of its mirror, for content
 *
 * A registry is spoken to in HTTPS. One on loopback, or that the settings call
 * insecure, may turn out to speak plain HTTP. A mirror's URL states its scheme.
 * Nothing here checks what comes back against a digest.
 */
#pragma once

#include "nodeworker/image/reference.h"
#include "nodeworker/puller/auth.h"

struct registry {
	struct exchange_client client;
	struct auth auth;
	struct trust trust;
	const struct reference *ref;
	char *base;     /* the URL up to and with "/v2" */
	char *fallback; /* the base in the other scheme, until one of them has answered; or NULL */
	bool is_mirror;
};

enum registry_part { REGISTRY_MANIFESTS, REGISTRY_BLOBS };

struct registry_question {
	enum registry_part part;
	const char *version; /* a tag or a digest */
	bool head;
	int64_t offset; /* the server may well ignore it */
};

/* "host[:port]" of the mirror's URL, or else of the reference's registry; for the caller to free. */
char *registry_host(const struct reference *ref, const char *mirror);

/* ref and credential are kept; mirror and credential may be NULL. Sends nothing. Close it after a failure
 * too. */
int registry_open(struct registry *registry, const struct reference *ref, const char *mirror,
		  json *credential, int64_t stall_ms, struct err *e);
void registry_close(struct registry *registry);

/* Returns status 200, or 206 for an offset. Else -errno: -EPROTO if the answer was another. */
int registry_ask(struct registry *registry, const struct registry_question *question, struct err *e);
