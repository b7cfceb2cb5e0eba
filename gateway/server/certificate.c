#include "gateway/server/certificate.h"

#include <openssl/pem.h>
#include <openssl/x509v3.h>

#include "base/log.h"
#include "base/text.h"
#include "kube/pem.h"
#include "podvisor/clock.h"
#include "proto/settings.h"

#define PEM_MAX (4 << 20)
#define DAY_S (24L * 3600)
#define LIFE_S (365 * DAY_S)
#define RENEWAL_S (30 * DAY_S) /* before the end */

/* What `pick` takes from the file, for the caller to free. */
static BIO *read_pem(const char *path, int (*pick)(const struct buf *, struct buf *, struct err *),
		     struct err *e)
{
	auto_buf struct buf text = { 0 };
	auto_buf struct buf picked = { 0 };
	if (file_read(AT_FDCWD, path, PEM_MAX, &text, e) < 0)
		return NULL;
	if (pick(&text, &picked, e) < 0) {
		(void)err_wrap(e, -EINVAL, "%s", path);
		return NULL;
	}
	BIO *bio = BIO_new(BIO_s_mem());
	BIO_write(bio, picked.data, (int)picked.len);
	return bio;
}

STACK_OF(X509) * certificate_read_all(const char *path, struct err *e)
{
	BIO *bio = read_pem(path, pem_certificates, e);
	STACK_OF(X509) *all = bio ? sk_X509_new_null() : NULL;
	for (X509 *one; all && (one = PEM_read_bio_X509(bio, NULL, NULL, NULL));)
		sk_X509_push(all, one);
	BIO_free(bio);
	return all;
}

int certificate_use(SSL_CTX *context, const struct certificate_files *files, struct err *e)
{
	STACK_OF(X509) *chain = certificate_read_all(files->certificate, e);
	BIO *bio = chain ? read_pem(files->key, pem_private_key, e) : NULL;
	EVP_PKEY *key = bio ? PEM_read_bio_PrivateKey(bio, NULL, NULL, NULL) : NULL;
	X509 *leaf = sk_X509_shift(chain);
	int r = key ? 0 : -EINVAL;
	if (key && !X509_check_private_key(leaf, key))
		r = err_msg(e, -EINVAL, "%s is not for the key in %s", files->certificate, files->key);
	else if (key && !SSL_CTX_use_cert_and_key(context, leaf, key, chain, 1))
		r = err_msg(e, -EINVAL, "OpenSSL finds %s too weak", files->certificate);
	X509_free(leaf);
	EVP_PKEY_free(key);
	BIO_free(bio);
	sk_X509_pop_free(chain, X509_free);
	return r < 0 ? err_wrap(e, r, "the node's certificate") : 0;
}

/* The self-signed one. */

static bool add_extension(X509 *certificate, int nid, const char *value)
{
	X509_EXTENSION *extension = X509V3_EXT_conf_nid(NULL, NULL, nid, value);
	bool is_added = extension && X509_add_ext(certificate, extension, -1);
	X509_EXTENSION_free(extension);
	return is_added;
}

static bool fill_in(X509 *certificate, EVP_PKEY *key)
{
	auto_buf struct buf names = { 0 };
	buf_printf(&names, "DNS:%s", settings.node_name);
	json_each(settings.node_ips, ip)
		if (!json_str_is(ip, "", "::"))
			buf_printf(&names, ",IP:%s", json_str(ip, ""));
	auto_free char *common_name = xasprintf("%.40s@%lld", settings.node_name, (long long)clock_wall_s());
	X509_NAME *subject = X509_get_subject_name(certificate);
	return X509_set_version(certificate, X509_VERSION_3) &&
	       ASN1_INTEGER_set_int64(X509_get_serialNumber(certificate), clock_wall_ns()) &&
	       X509_NAME_add_entry_by_NID(subject, NID_commonName, MBSTRING_UTF8,
					  (unsigned char *)common_name, -1, -1, 0) &&
	       X509_set_issuer_name(certificate, subject) &&
	       X509_gmtime_adj(X509_getm_notBefore(certificate), -3600) &&
	       X509_gmtime_adj(X509_getm_notAfter(certificate), LIFE_S) &&
	       X509_set_pubkey(certificate, key) &&
	       add_extension(certificate, NID_subject_alt_name, names.data) &&
	       add_extension(certificate, NID_ext_key_usage, "serverAuth") &&
	       X509_sign(certificate, key, EVP_sha256());
}

static int create(const char *dir, const char *path, struct err *e)
{
	EVP_PKEY *key = EVP_EC_gen("P-256");
	X509 *certificate = X509_new();
	BIO *bio = BIO_new(BIO_s_mem());
	bool is_made = key && certificate && bio && fill_in(certificate, key) &&
		       PEM_write_bio_X509(bio, certificate) &&
		       PEM_write_bio_PrivateKey(bio, key, NULL, NULL, 0, NULL, NULL);
	char *text = NULL;
	long len = is_made ? BIO_get_mem_data(bio, &text) : 0;
	int r = is_made ? file_make_dirs(AT_FDCWD, dir, 0755, e) : err_msg(e, -EIO, "OpenSSL has failed");
	r = r < 0 ? r : file_write(AT_FDCWD, path, text, (size_t)len, 0600, FILE_DURABLE, e);
	if (r == 0)
		log_info("made a self-signed certificate, %s", path);
	BIO_free(bio);
	X509_free(certificate);
	EVP_PKEY_free(key);
	return r < 0 ? err_wrap(e, r, "make a self-signed certificate") : 0;
}

static bool is_fit(const X509 *certificate)
{
	time_t renewal = (time_t)(clock_wall_s() + RENEWAL_S);
	return certificate && X509_cmp_time(X509_get0_notAfter(certificate), &renewal) > 0;
}

static bool holds_a_fit_one(const struct certificate_files *files)
{
	struct err e;
	SSL_CTX *trial = SSL_CTX_new(TLS_server_method());
	bool holds = trial && certificate_use(trial, files, &e) == 0 &&
		     is_fit(SSL_CTX_get0_certificate(trial)) &&
		     X509_check_host(SSL_CTX_get0_certificate(trial), settings.node_name, 0, 0, NULL) == 1;
	SSL_CTX_free(trial);
	return holds;
}

int certificate_locate(struct certificate_files *files, const X509 *in_use, struct err *e)
{
	files->certificate = xstrdup(settings.tls_cert_file);
	files->key = xstrdup(*settings.tls_key_file ? settings.tls_key_file : settings.tls_cert_file);
	if (*files->certificate)
		return 0;
	if (*files->key)
		return err_msg(e, -EINVAL, "tlsPrivateKeyFile is given without tlsCertFile");

	auto_free char *dir =
		*settings.cert_dir ? xstrdup(settings.cert_dir) : xasprintf("%s/pki", settings.root_dir);
	auto_free char *inherited = xasprintf("%s/kubelet.crt", dir);
	auto_free char *inherited_key = xasprintf("%s/kubelet.key", dir);
	auto_free char *own = xasprintf("%s/podvisor.pem", dir);
	bool inherits = file_exists(AT_FDCWD, inherited) && file_exists(AT_FDCWD, inherited_key);
	str_set(&files->certificate, inherits ? inherited : own);
	str_set(&files->key, inherits ? inherited_key : own);
	if (inherits || (file_exists(AT_FDCWD, own) && (is_fit(in_use) || holds_a_fit_one(files))))
		return 0;
	return create(dir, own, e);
}
