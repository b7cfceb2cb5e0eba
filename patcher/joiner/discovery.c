#include "patcher/joiner/discovery.h"

#include <openssl/err.h>
#include <openssl/hmac.h>
#include <openssl/pem.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/text.h"
#include "kube/pem.h"
#include "kube/yamlfile.h"
#include "patcher/joiner/call.h"

#define CLUSTER_INFO "/api/v1/namespaces/kube-public/configmaps/cluster-info"
#define ID_LEN 6
#define SECRET_LEN 16
#define TOKEN_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789"
#define HASH_PREFIX "sha256:"
/* A controller signs for a new token, a moment after it was made. */
#define SIGNATURE_TRIES 12
#define SIGNATURE_PAUSE_US 250000

static int check_arguments(const char *token, json *hashes, struct err *e)
{
	if (strspn(token, TOKEN_CHARACTERS) != ID_LEN || token[ID_LEN] != '.' ||
	    strlen(token) != ID_LEN + 1 + SECRET_LEN ||
	    !text_consists_of(token + ID_LEN + 1, TOKEN_CHARACTERS))
		return err_msg(e, -EINVAL,
			       "the token is not 6 and 16 small letters or digits, with a dot between");
	json_each(hashes, entry) {
		const char *hash = json_str_or(entry, "", "");
		if (!text_starts(hash, HASH_PREFIX) ||
		    strlen(hash) != strlen(HASH_PREFIX) + 2 * (size_t)SHA256_DIGEST_LENGTH ||
		    !text_consists_of(hash + strlen(HASH_PREFIX), "0123456789abcdefABCDEF"))
			return err_msg(e, -EINVAL,
				       "a CA hash is \"" HASH_PREFIX "\" and 64 hexadecimal digits");
	}
	return 0;
}

static void add_base64url(struct buf *out, const void *data, size_t len)
{
	auto_buf struct buf plain = { 0 };
	text_base64_encode(&plain, data, len);
	for (const char *at = buf_str(&plain); *at && *at != '='; at++)
		buf_add(out, *at == '+' ? "-" : *at == '/' ? "_" : at, 1);
}

/* A JSON Web Signature that leaves its content out: "HEADER..MAC". Whatever the header says, it is HS256. */
static bool is_signed(const char *content, const char *signature, const char *secret)
{
	int header_len = (int)strcspn(signature, ".");
	auto_buf struct buf input = { 0 }, expected = { 0 };
	unsigned char mac[SHA256_DIGEST_LENGTH];
	buf_printf(&input, "%.*s.", header_len, signature);
	add_base64url(&input, content, strlen(content));
	if (!HMAC(EVP_sha256(), secret, SECRET_LEN, (unsigned char *)input.data, input.len, mac, NULL))
		return false;
	buf_printf(&expected, "%.*s..", header_len, signature);
	add_base64url(&expected, mac, sizeof(mac));
	return expected.len == strlen(signature) &&
	       CRYPTO_memcmp(expected.data, signature, expected.len) == 0;
}

static char *hash_of(X509 *certificate)
{
	unsigned char *key = NULL, digest[SHA256_DIGEST_LENGTH];
	int len = i2d_X509_PUBKEY(X509_get_X509_PUBKEY(certificate), &key);
	SHA256(key, len > 0 ? (size_t)len : 0, digest);
	OPENSSL_free(key);
	auto_buf struct buf text = { 0 };
	buf_puts(&text, HASH_PREFIX);
	for (size_t i = 0; i < sizeof(digest); i++)
		buf_printf(&text, "%02x", digest[i]);
	return buf_take(&text);
}

/* Append those of the certificates that have one of the hashes. */
static int pick_pinned(const struct buf *all, json *hashes, struct buf *pinned, struct err *e)
{
	BIO *in = BIO_new_mem_buf(all->data, (int)all->len), *written = BIO_new(BIO_s_mem());
	auto_buf struct buf found = { 0 };
	for (X509 *one; in && written && (one = PEM_read_bio_X509(in, NULL, NULL, NULL)); X509_free(one)) {
		auto_free char *hash = hash_of(one);
		buf_printf(&found, "%s%s", found.len ? ", " : "", hash);
		json_each(hashes, given)
			if (strcasecmp(json_str_or(given, "", ""), hash) == 0)
				PEM_write_bio_X509(written, one);
	}
	char *data = NULL;
	long len = written ? BIO_get_mem_data(written, &data) : 0;
	buf_add(pinned, data, (size_t)len);
	BIO_free(in);
	BIO_free(written);
	ERR_clear_error();
	if (!pinned->len)
		return err_msg(
			e, -EKEYREJECTED,
			"the CA hash does not match: the server's authority has %s. Either the hash is of "
			"another cluster, or this server is not the cluster's",
			buf_str(&found));
	return 0;
}

static int read_cluster(const char *content, struct kubeconfig *out, struct err *e)
{
	auto_yamlfile struct yamlfile file = { 0 };
	auto_buf struct buf text = { 0 };
	json *root = NULL;
	int r = yamlfile_parse(&file, "cluster-info", content, strlen(content), e);
	r = r < 0 ? r : yamlfile_document(&file, "Config", &root, e);
	json *cluster = json_key(json_item(json_key(root, "clusters"), 0), "cluster");
	if (r == 0 &&
	    (!text_starts(json_str(cluster, "server"), "https://") ||
	     text_base64_decode(&text, json_str_or(cluster, "certificate-authority-data", "")) < 0 ||
	     pem_certificates(&text, &out->ca, e) < 0))
		return err_msg(e, -EINVAL, "cluster-info lacks an https server, or its authority");
	str_set(&out->server, json_str(cluster, "server"));
	return r;
}

int discovery_verify(json *data, const char *token, json *hashes, struct kubeconfig *out, struct err *e)
{
	auto_free char *key = xasprintf("jws-kubeconfig-%.*s", ID_LEN, token);
	auto_buf struct buf pinned = { 0 };
	const char *content = json_str_or(data, "kubeconfig", ""), *signature = json_str(data, key);
	int r = check_arguments(token, hashes, e);
	if (r == 0 && !signature)
		return err_msg(e, -ENOKEY,
			       "the cluster has no token with the id %.*s: it is wrong or has expired; "
			       "\"kubeadm token create --print-join-command\" makes a new one",
			       ID_LEN, token);
	if (r == 0 && !is_signed(content, signature, token + ID_LEN + 1))
		return err_msg(
			e, -EKEYREJECTED,
			"the token is wrong: the cluster has one with the id %.*s, but with another secret",
			ID_LEN, token);
	r = r < 0 ? r : read_cluster(content, out, e);
	return r < 0 ? r : pick_pinned(&out->ca, hashes, &pinned, e);
}

static json *fetch(const struct kubeconfig *way, struct err *e)
{
	auto_json json *info = call_as(way, e) < 0 ? NULL : call(CLUSTER_INFO, NULL, e);
	if (info)
		return json_object_get(json_put_object(info, "data"));
	if (call_answer.code >= 401 && call_answer.code <= 404)
		err_wrap(e, -ENOENT,
			 "the cluster does not publish kube-public/cluster-info, as kubeadm's do; "
			 "use podvisor --bootstrap-kubeconfig instead");
	else
		err_wrap(e, -EIO, "%s", way->server);
	return NULL;
}

int discovery_run(const char *endpoint, const char *token, json *hashes, struct kubeconfig *out,
		  struct err *e)
{
	auto_free char *url =
		xasprintf("%s%s", text_starts(endpoint, "https://") ? "" : "https://", endpoint);
	auto_json json *data = NULL;
	if (!text_is_one_word(url) || strpbrk(url, "@?#") || strstr(url + strlen("https://"), "://"))
		return err_msg(e, -EINVAL, "the server is not HOST:PORT");
	int r = check_arguments(token, hashes, e);
	for (int tries = 0; r == 0 ? !tries : r == -ENOKEY && tries < SIGNATURE_TRIES; tries++) {
		usleep(tries ? SIGNATURE_PAUSE_US : 0);
		json_replace(&data, fetch(&(struct kubeconfig){ .server = url, .insecure = true }, e));
		r = data ? discovery_verify(data, token, hashes, out, e) : -EIO;
	}
	/* Whoever else has the token could add an authority beside the true one, so only that is trusted. */
	auto_buf struct buf pinned = { 0 };
	r = r < 0 ? r : pick_pinned(&out->ca, hashes, &pinned, e);
	auto_json json *again = r < 0 ? NULL : fetch(&(struct kubeconfig){ .server = url, .ca = pinned }, e);
	if (!again)
		return r < 0 ? r : -EIO;
	if (!json_object_equal(json_key(again, "kubeconfig"), json_key(data, "kubeconfig")))
		return err_msg(e, -EKEYREJECTED, "cluster-info is another once the server has proved itself");
	out->token = xstrdup(token);
	return 0;
}
