/*
 * certificate.h - the files that hold the node's certificate
 *
 * They are those that the cluster has issued, if it is asked to; else those that are
 * configured; else kubelet.crt and kubelet.key in the certificate directory, if kubelet
 * has left them; else podvisor.pem there, a key and a self-signed certificate for the
 * node's name and configured addresses.
 */
#pragma once

#include <openssl/ssl.h>

#include "podvisor/err.h"

struct certificate_files {
	char *certificate, *key; /* for the caller to free, whatever the result */
};

/* Makes podvisor.pem anew if it is missing, damaged or near its end. `in_use` may be NULL. */
int certificate_locate(struct certificate_files *files, const X509 *in_use, struct err *e);

int certificate_use(SSL_CTX *context, const struct certificate_files *files, struct err *e);

/* One at least, for the caller to free; or NULL. */
STACK_OF(X509) * certificate_read_all(const char *path, struct err *e);
