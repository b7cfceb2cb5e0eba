/*
 * tls.h - the node's certificate, and whose client certificates it believes
 *
 * The files are looked at for each connection and request, and read again when
 * they have changed. A certificate that is replaced by a bad one stays in use.
 */
#pragma once

#include <openssl/ssl.h>

#include "base/json.h"

/*
 * Append what is wrong with the files, as text, unless faults is NULL. Returns whether there is a
 * certificate to serve with; from then on there always is.
 */
bool tls_refresh(json *faults);

SSL *tls_new_session(void);

/*
 * 1 if the caller has a certificate that is good now, with a new UserInfo in *user; 0 if it has shown
 * none, or session is NULL; -EACCES if it is not to be believed.
 */
int tls_identify(SSL *session, json **user);
