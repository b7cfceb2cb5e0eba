#include "nodeworker/image/digest.h"

#include <string.h>

#include "base/text.h"

bool digest_is_valid(const char *text)
{
	size_t digits = text_starts(text, "sha256:") ? 64 : text_starts(text, "sha512:") ? 128 : 0;
	return digits && strspn(digest_hex(text), "0123456789abcdef") == digits && !digest_hex(text)[digits];
}

bool digest_parse(const char *text, struct digest *out)
{
	if (!digest_is_valid(text))
		return false;
	memcpy(out->text, text, strlen(text) + 1);
	return true;
}

const char *digest_hex(const char *digest)
{
	return digest + strlen("sha256:");
}
