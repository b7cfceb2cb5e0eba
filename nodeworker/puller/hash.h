/*
 * hash.h - computing digests
 *
 * `like` is a valid digest, or just "sha256:", and names the algorithm.
 */
#pragma once

#include <openssl/types.h>

#include "base/buf.h"
#include "nodeworker/image/digest.h"
#include "podvisor/err.h"

struct hash {
	EVP_MD_CTX *context;
};

#define auto_hash __attribute__((cleanup(hash_free)))

struct hash hash_begin(const char *like);
void hash_add(struct hash *hash, const void *data, size_t len);
void hash_free(struct hash *hash);

struct digest hash_end(struct hash *hash);

/* End the hash. A mismatch is -EBADMSG, with text that calls the digest `what`. */
int hash_verify(struct hash *hash, const char *expected, const char *what, struct err *e);

struct digest hash_of(const char *like, const void *data, size_t len);

/* hash_verify() for a whole text. */
int hash_check(const struct buf *text, const char *expected, struct err *e);
