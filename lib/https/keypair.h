/*
 * keypair.h - a server's certificate and key: making them, and serving with them
 *
 * No error quotes either.
 */
#pragma once

#include <openssl/ssl.h>

#include "base/buf.h"
#include "podvisor/err.h"

#define KEYPAIR_DAY_S (24L * 3600)

struct keypair_pem {
	const char *name; /* for errors */
	struct buf text;
};

/* One at least, for the caller to free; or NULL. */
STACK_OF(X509) * keypair_certificates(const struct keypair_pem *pem, struct err *e);

/* A context with the versions and suites of the settings, and without a certificate yet; or NULL. */
SSL_CTX *keypair_new_context(struct err *e);

int keypair_use(SSL_CTX *context, const struct keypair_pem *certificate, const struct keypair_pem *key,
		struct err *e);

struct keypair {
	X509 *certificate;
	EVP_PKEY *key;
};

#define auto_keypair __attribute__((cleanup(keypair_free)))
void keypair_free(struct keypair *pair);

/*
 * A server's, for names such as "DNS:a.example,IP:192.0.2.1"; or if that is NULL, an authority's.
 * Without an issuer it signs itself. *out is to be freed whatever the result.
 */
int keypair_make(struct keypair *out, const char *common_name, const char *names, long life_s,
		 const struct keypair *issuer, struct err *e);

/* Append each in PEM, unless its buffer is NULL. */
void keypair_print(const struct keypair *pair, struct buf *certificate, struct buf *key);
