/*
 * keyring.h - registry credentials in Docker's formats, and which of them suit an image
 *
 * A credential is {username?, password?, identityToken?, registryToken?}, and a
 * keyring is an array of {key, credential}. Keys match as under kubelet:
 *
 *	[scheme://]host[:port][/v1 or /v2][/path]
 *
 * Each label of the host is a shell pattern, the ports must be equal, and the
 * path is a prefix of the repository, as text. No error quotes a secret.
 */
#pragma once

#include "base/json.h"

#define KEYRING_MATCHES_MAX 32

enum keyring_format {
	KEYRING_CONFIG_JSON, /* {"auths": {key: entry}} */
	KEYRING_DOCKERCFG,   /* {key: entry} */
};

/* Add all the entries of a file, which may start with a byte-order mark, or else none. */
int keyring_add_text(json *keyring, const struct buf *text, enum keyring_format format, struct err *e);

/* The same for a parsed {key: entry}. NULL has no entries. */
int keyring_add(json *keyring, json *entries, struct err *e);

/* A new array of the distinct credentials for a repository, those of more specific keys first. */
json *keyring_match(json *keyring, const char *registry, const char *repository);
