/*
 * access.h - which pods may have a stored image
 *
 *	<store>/access/<record's name>/<SHA-256 of registry/repository>
 *
 * An image that took a pod's credentials to get has such a file, {version, salt,
 * hashes}, with salted hashes of the credentials that the registry has accepted.
 * An image without one is open to all pods: it was public, came with the node's
 * credentials, or was put there by the operator.
 *
 * So the file is written before the image's names, and removed after them. One
 * that cannot be read admits nobody.
 */
#pragma once

#include "nodeworker/image/reference.h"
#include "nodeworker/image/store.h"

#define ACCESS_VERSION 1
#define ACCESS_HASHES_MAX 100 /* for one image; the oldest is forgotten, and so verified again */

/* The file's path, for the caller to free. The digest must be valid. */
char *access_path(const struct store *store, const struct reference *ref, const char *digest);

/* Whether the image is open, or one of the credentials (see kube/keyring.h) is known to get it. */
bool access_allows(const struct store *store, const struct reference *ref, const char *digest,
		   json *credentials);

/* New content for the file at path, which admits this credential too; NULL if it does already. */
json *access_extended(const char *path, json *credential);

/* Remove an image's files, once its names and its record are gone. */
int access_forget(const struct store *store, const char *digest, struct err *e);
