#include "nodeworker/puller/trust.h"

#include <stdlib.h>
#include <string.h>

#include "base/text.h"
#include "kube/pem.h"
#include "proto/settings.h"

#define PEM_MAX (4 << 20)

typedef int pem_reader(const struct buf *text, struct buf *out, struct err *e);

static const char *variable(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

static int read_pem(const char *directory, const char *name, pem_reader *reader, struct buf *out,
		    struct err *e)
{
	auto_free char *path = xasprintf("%s/%s", directory, name);
	auto_buf struct buf text = { 0 };
	int r = file_read(AT_FDCWD, path, PEM_MAX, &text, e);
	if (r < 0)
		return r;
	r = reader(&text, out, e);
	return r < 0 ? err_wrap(e, r, "%s", path) : 0;
}

static int read_client(struct trust *trust, const char *directory, const char *name, struct err *e)
{
	auto_free char *key = xasprintf("%.*s.key", (int)(strlen(name) - strlen(".cert")), name);
	int r = read_pem(directory, name, pem_certificates, &trust->certificate, e);
	r = r < 0 ? r : read_pem(directory, key, pem_private_key, &trust->key, e);
	if (r == 0 && !pem_key_matches(&trust->certificate, &trust->key))
		return err_msg(e, -EINVAL, "%s/%s is not the key of %s", directory, key, name);
	return r;
}

/* Authorities in memory take the place of libcurl's file of them. */
static void add_system_authorities(struct buf *authorities)
{
	const char *path = variable("SSL_CERT_FILE");
	if (!path)
		path = curl_version_info(CURLVERSION_NOW)->cainfo;
	auto_buf struct buf text = { 0 };
	struct err e;
	if (path && file_read(AT_FDCWD, path, PEM_MAX, &text, &e) == 0)
		buf_add(authorities, text.data, text.len);
}

int trust_load(struct trust *trust, const char *host, struct err *e)
{
	auto_free char *lower = text_lower(host);
	trust->insecure = json_find(settings.insecure_registries, "", lower);
	if (!settings.registry_certs_dir || !*settings.registry_certs_dir)
		return 0;
	auto_free char *directory = xasprintf("%s/%s", settings.registry_certs_dir, lower);
	auto_dir DIR *dir = opendir(directory);
	if (!dir)
		return errno == ENOENT ? 0 : err_set(e, -errno, "read %s", directory);

	auto_free char *client = NULL;
	for (const char *name; (name = file_next_name(dir));) {
		int r = text_ends(name, ".crt")
				? read_pem(directory, name, pem_certificates, &trust->authorities, e)
				: 0;
		if (r < 0)
			return r;
		if (text_ends(name, ".cert") && (!client || strcmp(name, client) < 0))
			str_set(&client, name);
	}
	if (trust->authorities.len)
		add_system_authorities(&trust->authorities);
	return client ? read_client(trust, directory, client, e) : 0;
}

void trust_free(struct trust *trust)
{
	buf_free(&trust->authorities);
	buf_free(&trust->certificate);
	buf_free(&trust->key);
}

static void set_blob(CURL *easy, CURLoption option, const struct buf *pem)
{
	struct curl_blob blob = { pem->data, pem->len, CURL_BLOB_NOCOPY };
	if (pem->len)
		curl_easy_setopt(easy, option, &blob);
}

void trust_apply(const struct trust *trust, CURL *easy)
{
	const char *file = variable("SSL_CERT_FILE"), *directory = variable("SSL_CERT_DIR");
	if (file) {
		curl_easy_setopt(easy, CURLOPT_CAINFO, file);
		curl_easy_setopt(easy, CURLOPT_PROXY_CAINFO, file);
	}
	if (directory) {
		curl_easy_setopt(easy, CURLOPT_CAPATH, directory);
		curl_easy_setopt(easy, CURLOPT_PROXY_CAPATH, directory);
	}
	set_blob(easy, CURLOPT_CAINFO_BLOB, &trust->authorities);
	set_blob(easy, CURLOPT_SSLCERT_BLOB, &trust->certificate);
	set_blob(easy, CURLOPT_SSLKEY_BLOB, &trust->key);
	if (trust->insecure) {
		curl_easy_setopt(easy, CURLOPT_SSL_VERIFYPEER, 0L);
		curl_easy_setopt(easy, CURLOPT_SSL_VERIFYHOST, 0L);
	}
}
