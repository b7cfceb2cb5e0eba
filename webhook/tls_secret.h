/*
 * tls_secret.h - the certificate in one Secret of the manager's namespace
 *
 * The Secret is watched by name. If it goes, or goes bad, its last good certificate stays in use.
 */
#pragma once

#include <openssl/ssl.h>

#include "base/json.h"
#include "podvisor/loop.h"

struct tls_secret;

/* The same one for the same name. It lasts for ever. */
struct tls_secret *tls_secret_watch(const char *name, loop_fn *on_change);

/* Borrowed until the loop runs again. NULL until there is a certificate, and never after. */
SSL_CTX *tls_secret_context(const struct tls_secret *s);

/* Append what is wrong with any of them, as text. */
void tls_secret_faults(json *faults);

/* A new context from a Secret's object, or NULL. */
SSL_CTX *tls_secret_read(json *secret, struct err *e);
