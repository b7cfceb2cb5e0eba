#include "nodeworker/puller/hash.h"

#include <openssl/evp.h>
#include <stdio.h>

#include "base/log.h"
#include "base/text.h"

static void must(bool worked)
{
	if (!worked)
		log_fatal("OpenSSL cannot compute SHA-2 digests");
}

struct hash hash_begin(const char *like)
{
	struct hash hash = { EVP_MD_CTX_new() };
	const EVP_MD *algorithm = text_starts(like, "sha512:") ? EVP_sha512() : EVP_sha256();
	must(hash.context && EVP_DigestInit_ex(hash.context, algorithm, NULL));
	return hash;
}

void hash_add(struct hash *hash, const void *data, size_t len)
{
	must(EVP_DigestUpdate(hash->context, data, len));
}

void hash_free(struct hash *hash)
{
	EVP_MD_CTX_free(TAKE(hash->context));
}

struct digest hash_end(struct hash *hash)
{
	unsigned char bytes[EVP_MAX_MD_SIZE];
	unsigned len = 0;
	must(EVP_DigestFinal_ex(hash->context, bytes, &len));
	struct digest digest;
	int at = snprintf(digest.text, sizeof(digest.text), "sha%u:", len * 8);
	for (unsigned i = 0; i < len; i++)
		at += snprintf(digest.text + at, sizeof(digest.text) - (size_t)at, "%02x", bytes[i]);
	return digest;
}

int hash_verify(struct hash *hash, const char *expected, const char *what, struct err *e)
{
	struct digest actual = hash_end(hash);
	if (!text_equal(actual.text, expected))
		return err_msg(e, -EBADMSG, "%s mismatch: got %s, expected %s", what, actual.text, expected);
	return 0;
}

struct digest hash_of(const char *like, const void *data, size_t len)
{
	auto_hash struct hash hash = hash_begin(like);
	hash_add(&hash, data, len);
	return hash_end(&hash);
}

int hash_check(const struct buf *text, const char *expected, struct err *e)
{
	auto_hash struct hash hash = hash_begin(expected);
	hash_add(&hash, text->data, text->len);
	return hash_verify(&hash, expected, "digest", e);
}
