/*
 * auth.h - answering a registry's challenge, with one credential or with none
 *
 * Bearer: a token from the realm that the registry names, asked for with the user and
 * password, with an identity token, or anonymously; or the credential's own registry
 * token. Basic: the user and password. Nothing is sent before it is asked for.
 */
#pragma once

#include "nodeworker/puller/exchange.h"

/* Set credential, and zero the rest. */
struct auth {
	json *credential; /* as in kube/keyring.h, or NULL */
	char *header;     /* the Authorization for the registry, or NULL */
	json *secrets;    /* all that a server might echo */
	bool shown;       /* the credential has been used */
};

/* After a 401 from the registry. Returns 1 with a header to try, 0 if there is none, or -errno. */
int auth_answer(struct auth *auth, struct exchange_client *client, const char *repository, struct err *e);

void auth_free(struct auth *auth);
