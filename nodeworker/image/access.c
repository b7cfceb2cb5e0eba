#include "nodeworker/image/access.h"

#include <string.h>

#include "base/text.h"
#include "nodeworker/image/sha256.h"

#define SALT_DIGITS 32

static char *hash_credential(const char *salt, json *credential)
{
	static const char *const fields[] = { "username", "password", "identityToken", "registryToken" };
	auto_buf struct buf text = { 0 };
	buf_puts(&text, salt);
	for (size_t i = 0; i < COUNT(fields); i++) {
		buf_add(&text, "", 1);
		buf_puts(&text, json_str_or(credential, fields[i], ""));
	}
	return sha256_hex(text.data, text.len);
}

static char *image_directory(const struct store *store, const char *digest)
{
	return xasprintf("%s/access/%s", store->path, digest_hex(digest));
}

char *access_path(const struct store *store, const struct reference *ref, const char *digest)
{
	auto_free char *repository = xasprintf("%s/%s", ref->registry, ref->repository);
	auto_free char *directory = image_directory(store, digest);
	auto_free char *name = sha256_hex(repository, strlen(repository));
	return xasprintf("%s/%s", directory, name);
}

static int load(const char *path, json **out)
{
	auto_json json *file = NULL;
	struct err e;
	int r = json_load(AT_FDCWD, path, &file, &e);
	if (r < 0)
		return r;
	if (json_int(file, "version", 0) != ACCESS_VERSION || !json_str(file, "salt"))
		return -EPROTO;
	*out = TAKE(file);
	return 0;
}

static bool lists(json *file, json *credential)
{
	auto_free char *hash = hash_credential(json_str_or(file, "salt", ""), credential);
	return json_find(json_key(file, "hashes"), "", hash);
}

bool access_allows(const struct store *store, const struct reference *ref, const char *digest,
		   json *credentials)
{
	auto_free char *path = access_path(store, ref, digest);
	auto_json json *file = NULL;
	if (load(path, &file) == -ENOENT)
		return true;
	json_each(credentials, credential)
		if (lists(file, credential))
			return true;
	return false;
}

json *access_extended(const char *path, json *credential)
{
	auto_json json *old = NULL;
	if (load(path, &old) == 0 && lists(old, credential))
		return NULL;
	char new_salt[SALT_DIGITS + 1];
	text_random_hex(new_salt, SALT_DIGITS);
	const char *salt = json_str_or(old, "salt", new_salt);

	json *file = json_new_object(), *known = json_key(old, "hashes");
	json_put_int(file, "version", ACCESS_VERSION);
	json_put_str(file, "salt", salt);
	json *hashes = json_put_array(file, "hashes");
	for (size_t i = json_count(known) >= ACCESS_HASHES_MAX; i < json_count(known); i++)
		json_push_str(hashes, json_str_or(json_item(known, i), "", ""));
	auto_free char *hash = hash_credential(salt, credential);
	json_push_str(hashes, hash);
	return file;
}

int access_forget(const struct store *store, const char *digest, struct err *e)
{
	auto_free char *directory = image_directory(store, digest);
	return file_remove_tree(AT_FDCWD, directory, e);
}
