/*
 * manifests.h - the objects that connect the API server to a manager's webhooks
 *
 * One new authority signs a certificate for each Secret, and its key is forgotten.
 */
#pragma once

#include "base/json.h"

struct manifests_wishes {
	const char *url;      /* "https://HOST[:PORT]" in the place of Services; or NULL */
	const char *selector; /* "KEY=VALUE,...": the manager's pods; or NULL */
	const char *trusted;  /* more authorities for the API server, in PEM; or NULL */
};

/* A new List, which holds private keys. `manager` is as settings.manager (proto/charter.h). */
int manifests_make(json *manager, const struct manifests_wishes *wishes, json **out, struct err *e);
