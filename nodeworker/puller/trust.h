/*
 * trust.h - whose certificates to accept for a registry, and which to show it
 *
 *	<settings.registry_certs_dir>/<host[:port]>/
 *	  *.crt                 authorities, beside the system's
 *	  NAME.cert, NAME.key   a client certificate; of several, the first by name
 *
 * They hold for the registry's token service and redirects too. SSL_CERT_FILE
 * and SSL_CERT_DIR replace the system's authorities.
 */
#pragma once

#include <curl/curl.h>
#include <stdbool.h>

#include "base/buf.h"
#include "podvisor/err.h"

struct trust {
	struct buf authorities, certificate, key; /* in PEM; empty if the directory has none */
	bool insecure;                            /* it is among settings.insecure_registries */
};

/* Fill a zeroed struct, which must be freed after a failure too. */
int trust_load(struct trust *trust, const char *host, struct err *e);
void trust_free(struct trust *trust);

void trust_apply(const struct trust *trust, CURL *easy);
