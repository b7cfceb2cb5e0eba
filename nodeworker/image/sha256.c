#define OPENSSL_API_COMPAT 10101

#include "nodeworker/image/sha256.h"

#include <openssl/sha.h>
#include <stdlib.h>

#include "base/buf.h"

char *sha256_hex(const void *data, size_t len)
{
	SHA256_CTX context;
	unsigned char bytes[SHA256_DIGEST_LENGTH];
	if (!SHA256_Init(&context) || !SHA256_Update(&context, data, len) || !SHA256_Final(bytes, &context))
		abort();
	auto_buf struct buf hex = { 0 };
	for (size_t i = 0; i < sizeof(bytes); i++)
		buf_printf(&hex, "%02x", bytes[i]);
	return buf_take(&hex);
}
