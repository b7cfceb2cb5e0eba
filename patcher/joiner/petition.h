/*
 * petition.h - a private key, and the CertificateSigningRequest for it; no I/O
 */
#pragma once

#include "base/json.h"

/* Append a new key, in PEM. */
int petition_make_key(struct buf *key, struct err *e);

/*
 * A new object that asks for this node's client certificate, or with `names` for a serving one. Its name
 * follows from the key and the names, so that asking again finds the first request.
 */
json *petition_build(const struct buf *key, const char *node_name, json *names, struct err *e);
